"""How long a run takes."""

import time
from typing import Any

SETTLED = 10  # steps after which their pace is steady
SAMPLE_STEPS, SAMPLE_SECONDS = 50, 30  # the pace is judged after either


def carry_on(trainer: Any) -> None:
    """Charge a resumed run for the time that its finished epochs took. Ultralytics starts its clock again."""
    if trainer.args.time and trainer.start_epoch and (spent := trainer.read_results_csv().get("time")):
        trainer.train_time_start -= spent[-1]
        trainer.start_epoch = 0  # Ultralytics divides the time by the epochs since this one, to plan the rest


class Forecast:
    """Tells, once and early, how long the remaining steps will take."""

    def __init__(self) -> None:
        self.steps, self.start, self.told = 0, 0.0, False

    def step(self, left: int) -> str | None:
        """Count a step, and return the sentence when it is due."""
        self.steps += 1
        if self.steps <= SETTLED:
            self.start = time.monotonic()
        timed, seconds = self.steps - SETTLED, time.monotonic() - self.start
        if self.told or timed < 1 or (timed < SAMPLE_STEPS and seconds < SAMPLE_SECONDS):
            return None
        self.told, minutes = True, seconds / timed * left / 60
        span = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(1, round(minutes))} min"
        return f"Training will take about {span} more, plus validation. To set its length, give time= in hours"

"""Make `time=` the budget of a whole run. The host starts its clock again on every resume."""

from typing import Any


def carry_on(trainer: Any) -> None:
    """At the start of an epoch, charge a resumed run for the time that its finished epochs took."""
    if trainer.args.time and trainer.start_epoch and (spent := trainer.read_results_csv().get("time")):
        trainer.train_time_start -= spent[-1]
        trainer.start_epoch = 0  # the host divides the time by the epochs since this one, to plan the rest

"""Run the GPU tests, timings and trainings in sittings of a few minutes, with no network.

    python tools/gpu.py out=OUT raw=HIT-UAV visdrone=VisDrone [device=0] [minutes=9] [stages=tests,predict_speed]
    python tools/gpu.py out=OUT device=cpu      # without data: a rehearsal on a few generated scenes

Repeat the command until it exits with 0; it exits with 3 while work is left. A stage that is cut short starts again,
and a training continues from its last epoch. Each stage writes a CSV file in OUT.
"""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from figures import save

from ultralytics_aero import cli, offline

STAGES = "tests", "colour", "accuracy", "precision", "pruning", "train_speed", "predict_speed", "comparison"
UNFINISHED = 3


def _work(name: str, out: Path, raw: str | None, visdrone: str | None, device: str) -> None:
    os.setsid()  # so that the loader's workers end with it
    import gpu_stages  # imports Ultralytics, which reads the environment only then

    job = gpu_stages.prepare(out, raw, visdrone, device)
    save(out / f"{name}.csv", [record | job.conditions() for record in getattr(gpu_stages, name)(job)])


def main(
    out: str,
    raw: str | None = None,
    visdrone: str | None = None,
    device: str = "0",
    minutes: float = 9,
    stages: Sequence[str] = STAGES,
) -> int:
    folder, deadline = Path(out).resolve(), time.monotonic() + 60 * minutes
    os.environ.update(offline.environment(folder / "settings"))
    sources = [source and str(Path(source).resolve()) for source in (raw, visdrone)]
    for name in (name for name in stages if not (folder / f"{name}.csv").is_file()):
        process = multiprocessing.get_context("spawn").Process(target=_work, args=(name, folder, *sources, device))
        process.start()
        try:
            process.join(max(0, deadline - time.monotonic()))
            status = process.exitcode
        finally:
            process.kill()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        if status != 0:
            print(f"\n{name}: {'out of time. Run the command again' if status is None else 'failed'}")
            return UNFINISHED if status is None else 1
    print(f"Done: {folder}")
    return 0


if __name__ == "__main__":
    sys.exit(main(**cli.parse(main, sys.argv[1:])))

"""Run the GPU tests, timings and trainings in sittings of a few minutes, with no network.

    python tools/gpu.py out=OUT raw=HIT-UAV [device=0] [minutes=9] [stages=tests,predict_speed]
    python tools/gpu.py out=OUT device=cpu      # without raw=: a rehearsal on a few generated scenes

Repeat the command until it exits with 0; it exits with 3 while work is left. A stage that is cut short starts again,
and a training continues from its last epoch. `OUT/rows.md` collects the finished stages' tables.
"""

import multiprocessing
import os
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ultralytics_aero import cli, offline

STAGES = "tests", "train_speed", "predict_speed", "accuracy", "precision", "pruning", "comparison"
UNFINISHED = 3


def _work(name: str, out: Path, raw: str | None, device: str) -> None:
    os.setsid()  # so that the loader's workers end with it
    import gpu_stages  # imports the host, which reads the environment only then

    from ultralytics_aero.labels.writer import write_whole

    table = getattr(gpu_stages, name)(gpu_stages.prepare(out, raw, device))
    write_whole(out / f"{name}.md", f"## {name}\n\n{table}\n")


def main(
    out: str, raw: str | None = None, device: str = "0", minutes: float = 9, stages: Sequence[str] = STAGES
) -> int:
    folder, deadline = Path(out).resolve(), time.monotonic() + 60 * minutes
    os.environ.update(offline.environment(folder / "settings"))
    raw = raw and str(Path(raw).resolve())
    for name in (name for name in stages if not (folder / f"{name}.md").is_file()):
        process = multiprocessing.get_context("spawn").Process(target=_work, args=(name, folder, raw, device))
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
        tables = (folder / f"{stage}.md" for stage in STAGES)
        (folder / "rows.md").write_text("\n".join(t.read_text("utf-8") for t in tables if t.is_file()), "utf-8")
    print(f"Done: {folder / 'rows.md'}")
    return 0


if __name__ == "__main__":
    sys.exit(main(**cli.parse(main, sys.argv[1:])))

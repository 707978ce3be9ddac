"""Ultralytics' trainer, made to survive kills, moves, full disks and divergence."""

import random
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ultralytics.engine import trainer as engine
from ultralytics.models.rtdetr.train import RTDETRTrainer
from ultralytics.nn.tasks import torch_safe_load
from ultralytics.utils import LOGGER, RANK
from ultralytics.utils.files import increment_path
from ultralytics.utils.torch_utils import strip_optimizer, unwrap_model

from ..errors import NOTHING_TO_RESUME, AeroError
from ..train import clock
from ..train.staging import STAGING, staged
from .patches import replaced

LIVE = "live_weights"  # a key of the optimizer's state, so that it leaves a finished checkpoint along with that
EXACT = "exact_state"  # another, since Ultralytics may round the optimizer's own to fp16. What it leaves is stored once


def _strip_atomically(f: Path, s: str = "", updates: dict[str, Any] | None = None) -> dict[str, Any]:
    with staged(f.parent) as folder, replaced(LOGGER, info=LOGGER.debug):  # it would name the folder
        return strip_optimizer(f, str(folder / f.name), updates)


class _AllEpochsDone(Exception):
    """A resumed run was killed after its last epoch, while it was finishing."""


class DurableTrainer(RTDETRTrainer):
    """A resumed run goes on as the uninterrupted one would have, from the end of its last saved epoch."""

    epochs: int

    def train(self) -> None:
        with suppress(_AllEpochsDone):
            return super().train()
        self.final_eval()
        if self.args.plots and RANK in {-1, 0}:
            self.plot_metrics()

    def run_callbacks(self, event: str) -> None:
        if event == "on_train_epoch_start":
            self.start_an_epoch()
        super().run_callbacks(event)

    def start_an_epoch(self) -> None:
        """Make random draws depend on the epoch's number, and not on where the process began."""
        clock.carry_on(self)
        seed = hash((self.args.seed, RANK, self.epoch, self.nan_recovery_attempts)) % 2**32
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        self.train_loader.sampler.generator = torch.Generator().manual_seed(seed)

    def save_model(self) -> bool:
        """Let Ultralytics write its files elsewhere, and move them into place whole."""
        try:
            with (
                staged(self.wdir) as folder,
                replaced(self, wdir=folder, last=folder / self.last.name, best=folder / self.best.name),
            ):
                return super().save_model()
        except OSError as error:
            raise AeroError(
                f"{self.wdir}: cannot save epoch {self.epoch + 1} ({error.strerror}). Earlier checkpoints are whole"
            ) from error

    def final_eval(self) -> None:
        with replaced(engine, strip_optimizer=_strip_atomically):
            super().final_eval()

    def check_resume(self, overrides: dict[str, Any]) -> None:
        """Resume where the checkpoint is now. Ultralytics would write where it was made, over whatever is there."""
        if isinstance(self.args.resume, str | Path) and not Path(self.args.resume).is_file():
            raise AeroError(f"{self.args.resume}: no such checkpoint to resume")  # Ultralytics would take the latest
        super().check_resume(overrides)
        if not self.resume:
            return
        if not torch_safe_load(self.args.resume)[0].get("optimizer"):
            raise AeroError(f"{self.args.resume}: {NOTHING_TO_RESUME}")
        if not overrides.get("save_dir"):
            home = Path(self.args.resume).absolute().parent
            run = home.parent if home.name == "weights" else increment_path(home / "resumed")
            self.args.save_dir, self.args.project, self.args.name = str(run), str(run.parent), run.name

    def resume_training(self, ckpt: dict[str, Any] | None) -> None:
        # Ultralytics saves only the average of the weights, so the live ones travel with the optimizer's state.
        self.optimizer.register_state_dict_post_hook(self._add_live_weights)
        self.optimizer.register_load_state_dict_pre_hook(self._take_live_weights)
        if ckpt and self.resume:
            results, self.epoch = ckpt["train_results"], ckpt["epoch"]
            if RANK in {-1, 0}:
                for leftover in self.wdir.glob(f"{STAGING}*"):
                    shutil.rmtree(leftover)
                lines = [results, *zip(*results.values(), strict=True)]  # the log may be an epoch ahead, or cut short
                self.csv.write_text("".join(",".join(map(str, line)) + "\n" for line in lines if line), "utf-8")
                if not self.last.exists():  # a checkpoint that left its run behind
                    shutil.copyfile(self.args.resume, self.last)
            if self.args.time:  # the number of epochs is only an estimate, and `time` may have been raised
                left = results.get("time", [0])[-1] < self.args.time * 3600
                self.epochs = max(self.epochs, self.epoch + 2) if left else 0
            if self.epoch + 1 >= self.epochs:
                raise _AllEpochsDone
        super().resume_training(ckpt)

    def _add_live_weights(self, _: Any, state: dict[str, Any]) -> dict[str, Any]:
        exact = {number: dict(tensors) for number, tensors in state["state"].items()}
        return state | {LIVE: unwrap_model(self.model).state_dict(), EXACT: exact}

    def _take_live_weights(self, _: Any, state: dict[str, Any]) -> dict[str, Any]:
        unwrap_model(self.model).load_state_dict(state[LIVE])
        return state | {"state": state.get(EXACT, state["state"])}

    def _handle_nan_recovery(self, epoch: int) -> bool:
        """Go back to the last checkpoint if any weight is not finite. Ultralytics looks only at the last loss."""
        weights = unwrap_model(self.model).state_dict().values()
        if all(tensor.isfinite().all() for tensor in weights):
            return super()._handle_nan_recovery(epoch)
        self.loss = torch.tensor(torch.nan)
        with suppress(RuntimeError):  # its three attempts are used up
            if super()._handle_nan_recovery(epoch):
                return True
        raise AeroError(
            f"training diverged in epoch {epoch + 1}: the loss is not finite. Nothing from that epoch was saved. "
            f"Start again with an lr0 below {self.args.lr0}"
        )

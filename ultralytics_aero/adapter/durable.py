"""The host's trainer, made to survive kills, full disks and divergence."""

import os
import random
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from ultralytics.models.rtdetr.train import RTDETRTrainer
from ultralytics.nn.tasks import torch_safe_load
from ultralytics.utils import RANK
from ultralytics.utils.torch_utils import strip_optimizer, unwrap_model

from ..errors import NOTHING_TO_RESUME, AeroError
from ..train import clock

STAGING = ".saving-"
LIVE = "live_weights"  # a key of the optimizer's state, so that it leaves a finished checkpoint along with that


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a folder to write files in. They replace those in `folder` once all are on disk, `last.pt` last."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=STAGING, dir=folder) as name:
        yield Path(name)
        files = sorted(Path(name).iterdir(), key=lambda file: file.name == "last.pt")
        for file in files:
            with file.open("rb+") as opened:
                os.fsync(opened.fileno())
        for file in files:
            file.replace(folder / file.name)


def _strip_atomically(f: Path, s: str = "", updates: dict[str, Any] | None = None) -> dict[str, Any]:
    with staged(f.parent) as folder, patch("ultralytics.utils.torch_utils.LOGGER.info"):  # it would name the folder
        return strip_optimizer(f, str(folder / f.name), updates)


class _AllEpochsDone(Exception):
    """A resumed run was killed after its last epoch, while it was finishing."""


class DurableTrainer(RTDETRTrainer):
    """A resumed run goes on as the uninterrupted one would have, from the end of its last saved epoch."""

    epochs: int

    def _setup_train(self) -> None:
        super()._setup_train()
        self.optimizer.register_state_dict_post_hook(
            lambda _, state: state | {LIVE: unwrap_model(self.model).state_dict()}  # the host saves only their average
        )

    def _do_train(self) -> None:
        with suppress(_AllEpochsDone):
            return super()._do_train()
        self.final_eval()
        if self.args.plots and RANK in {-1, 0}:
            self.plot_metrics()

    def _model_train(self) -> None:
        """Start an epoch, with random draws that depend on its number and not on where the process began."""
        super()._model_train()
        clock.carry_on(self)
        seed = hash((self.args.seed, RANK, self.epoch, self.nan_recovery_attempts)) % 2**32
        random.seed(seed)
        np.random.seed(seed)
        torch.manual_seed(seed)
        self.train_loader.sampler.generator = torch.Generator().manual_seed(seed)

    def save_model(self) -> bool:
        """Let the host write its files elsewhere, and move them into place whole."""
        try:
            with (
                staged(self.wdir) as folder,
                patch.multiple(self, wdir=folder, last=folder / self.last.name, best=folder / self.best.name),
            ):
                return super().save_model()
        except OSError as error:
            raise AeroError(
                f"{self.wdir}: cannot save epoch {self.epoch + 1} ({error.strerror}). Earlier checkpoints are whole"
            ) from error

    def final_eval(self) -> None:
        with patch("ultralytics.engine.trainer.strip_optimizer", _strip_atomically):
            super().final_eval()

    def check_resume(self, overrides: dict[str, Any]) -> None:
        super().check_resume(overrides)
        if self.resume and not torch_safe_load(self.args.resume)[0].get("optimizer"):
            raise AeroError(f"{self.args.resume}: {NOTHING_TO_RESUME}")

    def resume_training(self, ckpt: dict[str, Any] | None) -> None:
        if ckpt and self.resume:
            results, self.epoch = ckpt["train_results"], ckpt["epoch"]
            if RANK in {-1, 0}:
                for leftover in self.wdir.glob(f"{STAGING}*"):
                    shutil.rmtree(leftover)
                rows = [results, *zip(*results.values(), strict=True)]  # the log may be an epoch ahead, or cut short
                self.csv.write_text("".join(",".join(map(str, row)) + "\n" for row in rows if row), "utf-8")
            if self.args.time:  # the number of epochs is only an estimate, and `time` may have been raised
                left = results.get("time", [0])[-1] < self.args.time * 3600
                self.epochs = max(self.epochs, self.epoch + 2) if left else 0
            if self.epoch + 1 >= self.epochs:
                raise _AllEpochsDone
        super().resume_training(ckpt)

    def _load_checkpoint_state(self, ckpt: dict[str, Any]) -> None:
        super()._load_checkpoint_state(ckpt)
        unwrap_model(self.model).load_state_dict(ckpt["optimizer"][LIVE])

    def _handle_nan_recovery(self, epoch: int) -> bool:
        """Go back to the last checkpoint if any weight is not finite. The host looks only at the last batch's loss."""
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

"""The trainer: our recipe, samples and schedule."""

import time
from copy import copy
from typing import Any

import torch
from torch import distributed
from ultralytics.utils import DEFAULT_CFG, LOGGER, RANK, colorstr
from ultralytics.utils.patches import override_configs
from ultralytics.utils.torch_utils import unwrap_model

from .. import arguments
from ..errors import AeroError
from ..infer import tiles
from ..nn.head.targets import label_rows
from ..nn.model import AeroModel
from ..runtime import hardware
from ..train import recipe
from ..train.crops import CropDataset
from ..train.muon import Muon
from ..train.tiled import TileDataset
from .dataset import AeroDataset
from .durable import DurableTrainer
from .validator import AeroValidator


class AeroTrainer(DurableTrainer):
    """Trains every model that ends in our head."""

    def __init__(self, cfg: Any = DEFAULT_CFG, overrides: dict[str, Any] | None = None, _callbacks: Any = None) -> None:
        ours = recipe.defaults(overrides or {})
        with arguments.accepted():
            super().__init__(dict(cfg) | ours if cfg is DEFAULT_CFG else ours | dict(cfg), overrides, _callbacks)
        if self.args.crop and (self.args.rect or self.args.multi_scale):
            raise AeroError("rect and multi_scale work on whole frames, so they cannot be combined with crop")
        if self.args.distill_model:
            raise AeroError("distill_model= needs a YOLO head. For a smaller model with our head, use `aero prune`")
        if self.device.type == "cpu" and self.args.amp == "bf16":
            self.args.amp = True  # the host allows the name only on CUDA, and on a CPU we use nothing else
        self.batches_done = 0  # in this epoch
        self.progress = 0.0

    def train(self) -> None:
        if self.device.type == "cpu":
            hardware.keep_freed_memory()
        with hardware.threads(hardware.cpu_threads() if self.device.type == "cpu" else torch.get_num_threads()):
            super().train()

    def _setup_train(self) -> None:
        # The host's compiled path calls the model without labels, which turns denoising off. Ours compiles itself.
        self.compile, self.args.compile = self.args.compile, False
        super()._setup_train()

    def save_model(self) -> bool:
        with override_configs(self.args, {"compile": self.compile}):  # a resumed run compiles too
            return super().save_model()

    def get_dataset(self) -> dict[str, Any]:
        data = super().get_dataset()
        if not data.get("train"):
            raise AeroError(f"{self.args.data}: this dataset has no train split")
        return data

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> AeroModel:
        model = AeroModel(cfg, nc=self.data["nc"], ch=self.data["channels"], verbose=verbose and RANK == -1)
        self.set_model_names_for_load(model)
        self.args.tile = model.tile = tiles.side(self.args, getattr(weights, "tile", 0))
        if model.tile and (self.args.rect or self.args.multi_scale or self.args.mosaic):
            raise AeroError("rect, multi_scale and mosaic work on scaled frames, so they cannot be combined with tile")
        if weights:
            model.load(weights)
        return model

    def set_model_attributes(self) -> None:
        super().set_model_attributes()
        if self.device.type == "cpu" and self.args.channels_last is not False:
            self.model.to(memory_format=torch.channels_last)
        for module in self.model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = recipe.NORM_MOMENTUM
        wanted = self.args.amp not in {False, "fp32"}
        self.model.bf16 = wanted and self.device.type == "cpu" and hardware.cpu_has_bf16()
        self.model.compile_mode = "default" if self.compile is True else self.compile

    def build_dataset(self, img_path: Any, mode: str = "train", batch: int | None = None) -> AeroDataset:
        if mode == "train":
            return (TileDataset if self.args.tile else CropDataset).build(
                self.args, self.data, img_path, batch, "train", self.args.rect
            )
        return AeroDataset.build(self.args, self.data, img_path, batch, self.args.split, rect=True)

    def _build_train_pipeline(self) -> None:
        cap = self.args.max_det
        super()._build_train_pipeline()  # lifts `max_det` to the most crowded image
        head, most = unwrap_model(self.model).model[-1], self.train_loader.dataset.most_objects()
        head.num_queries = self.args.queries = self.args.queries or max(head.num_queries, most)
        if self.args.tile:
            self.args.max_det = cap
        elif self.args.max_det == DEFAULT_CFG.max_det:
            self.args.max_det = max(self.args.max_det, head.num_queries)

    def get_validator(self) -> AeroValidator:
        return AeroValidator(self.test_loader, self.save_dir, copy(self.args), self.callbacks)

    def build_optimizer(
        self,
        model: Any,
        name: str = "auto",
        lr: float = 0.001,
        momentum: float = 0.9,
        decay: float = 0.0,
        **kwargs: Any,
    ) -> torch.optim.Optimizer:
        """Return Muon for `optimizer=auto`, and the host's optimizer for any other name."""
        if str(name).lower() != "auto":
            return super().build_optimizer(model, name, lr, momentum, decay, **kwargs)
        LOGGER.info(f"{colorstr('optimizer:')} Muon(lr={lr}, momentum={momentum}, weight_decay={decay})")
        return Muon(unwrap_model(model), lr, momentum, decay)

    def _setup_scheduler(self) -> None:
        """Let the host's warm-up and per-epoch scheduler follow our per-step progress."""
        self.lf = lambda _: recipe.rate(self.progress, self.args.lrf, self.args.cos_lr)
        self.scheduler = torch.optim.lr_scheduler.LambdaLR(self.optimizer, self.lf)

    def _get_warmup_iterations(self, num_batches: int) -> int:
        self.warmup_batches = round(min(self.args.warmup_epochs, self.epochs / 2) * num_batches)
        return self.warmup_batches

    def _model_train(self) -> None:
        super()._model_train()
        self.batches_done = 0
        if self.args.tile:  # so that an epoch's samples do not depend on where the process began
            self.train_loader.dataset.pool.reset()

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        self.batches_done += 1
        batch["rows"] = label_rows(batch)  # before the labels move to the device
        if self.device.type == "cpu" and self.args.channels_last is not False:  # while it is still bytes
            batch["img"] = batch["img"].contiguous(memory_format=torch.channels_last)
        return super().preprocess_batch(batch)

    def optimizer_step(self) -> None:
        """Set this step's rate, from the share of the time or of the epochs that is used up."""
        per_epoch = len(self.train_loader)
        done = self.epoch * per_epoch + self.batches_done - 1
        self.progress = min(1.0, self._share_of_time() if self.args.time else done / (self.epochs * per_epoch))
        if done > self.warmup_batches or (self.args.time and self.progress > 0.5):  # half the run at most, as in epochs
            for group in self.optimizer.param_groups:
                group["lr"] = group["initial_lr"] * self.lf(self.epoch)
        self.ema.decay = recipe.average_decay
        super().optimizer_step()

    def _share_of_time(self) -> float:
        share = [(time.time() - self.train_time_start) / (self.args.time * 3600)]
        if RANK != -1:  # every process must take the same step
            distributed.broadcast_object_list(share, 0)
        return share[0]

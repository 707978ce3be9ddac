"""The trainer: our scale, recipe, samples and schedule."""

import time
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import distributed
from ultralytics.utils import DEFAULT_CFG, LOGGER, RANK, colorstr
from ultralytics.utils.torch_utils import unwrap_model

from .. import arguments
from ..errors import AeroError
from ..infer import tiles
from ..labels import yolo
from ..labels.split import image_files
from ..nn.head.targets import label_table
from ..nn.model import AeroModel
from ..runtime import memory, precision, threads
from ..train import clock, recipe, scale
from ..train.muon import Muon
from .dataset import AeroDataset
from .durable import DurableTrainer
from .patches import replaced
from .validator import AeroValidator
from .windows import WindowDataset

SURVEYED_FRAMES = 500  # from which the input size is chosen
VALIDATED_PIXELS = 10 * 640 * 640  # at a time


class AeroTrainer(DurableTrainer):
    """Trains every model that ends in our head."""

    def __init__(self, cfg: Any = DEFAULT_CFG, overrides: dict[str, Any] | None = None, _callbacks: Any = None) -> None:
        self.given = ({} if cfg is DEFAULT_CFG else dict(cfg)) | (overrides or {})
        ours = recipe.defaults(self.given)
        with arguments.accepted(), threads.using():
            super().__init__(dict(cfg) | ours if cfg is DEFAULT_CFG else ours | dict(cfg), overrides, _callbacks)
        if self.args.crop and (self.args.rect or self.args.multi_scale):
            raise AeroError("rect and multi_scale work on whole frames, so they cannot be combined with crop")
        if self.args.distill_model:
            raise AeroError("distill_model= needs a YOLO head. For a smaller model with our head, use `aero prune`")
        self.on_cpu = self.device.type == "cpu"
        if self.on_cpu and self.args.amp == "bf16":
            self.args.amp = True  # Ultralytics allows the name only on CUDA, and on a CPU we use nothing else
        if self.ddp and not self.resume:  # its processes get every argument as if the user had given it
            self.setup_model()
        self.max_det, self.forecast = self.args.max_det, clock.Forecast()
        self.batches_done = 0  # in this epoch

    def train(self) -> None:
        if self.on_cpu:
            memory.keep_freed()
        with threads.using(None if self.on_cpu else torch.get_num_threads()):
            super().train()

    def get_dataset(self) -> dict[str, Any]:
        data = super().get_dataset()
        if not data.get("train"):
            raise AeroError(f"{self.args.data}: this dataset has no train split")
        asked = [] if self.args.classes is None or self.args.single_cls else np.ravel(self.args.classes).tolist()
        if unknown := [c for c in asked if c not in data["names"]]:
            raise AeroError(f"classes={self.args.classes}: {self.args.data} has no class {unknown[0]}")
        return data

    def get_model(self, cfg: Any = None, weights: Any = None, verbose: bool = True) -> AeroModel:
        model = AeroModel(cfg, nc=self.data["nc"], ch=self.data["channels"], verbose=verbose and RANK == -1)
        self.set_model_names_for_load(model)
        ours = weights if isinstance(weights, AeroModel) else None
        if not self.resume and "imgsz" not in self.given:
            self._choose_scale(ours)
        self.args.tile = model.tile = tiles.side(self.args, ours.tile if ours else 0)
        if model.tile and (self.args.rect or self.args.multi_scale or self.args.mosaic):
            raise AeroError("rect, multi_scale and mosaic work on scaled frames, so they cannot be combined with tile")
        if weights:
            model.load(weights)
        if ours:
            head, kept = model.model[-1], ours.model[-1].num_queries
            if kept < head.num_queries:  # only a user chooses fewer than the YAML has
                self.args.queries = self.args.queries or kept
            head.num_queries = kept
        return model

    def _choose_scale(self, weights: AeroModel | None) -> None:
        """Set `imgsz`, and `tile` if the frames need it, from the size of the dataset's objects."""
        inherited = weights and dict(getattr(weights, "args", {})).get("imgsz")
        self.args.imgsz = inherited or self.args.imgsz
        if self.args.tile or (self.args.tile is None and weights and weights.tile):
            return
        files = image_files(self.data["train"])
        frames = [
            yolo.read_frame(Path(file), yolo.MOST_UNNAMED_CLASSES, keypoints="kpt_shape" in self.data)
            for file in files[:: 1 + len(files) // SURVEYED_FRAMES]
        ]
        for frame in frames if self.args.classes is not None else ():
            frame.boxes = frame.boxes[np.isin(frame.boxes[:, 0], self.args.classes)]
        may_tile = self.args.tile is None and not (self.args.rect or self.args.multi_scale or self.args.mosaic)
        chosen = scale.choose(frames, int(np.max(self.args.imgsz)), weights and weights.object_side, may_tile)
        self.args.imgsz, self.args.tile = chosen.imgsz, chosen.tile or self.args.tile
        LOGGER.info(f"{colorstr('scale:')} {chosen} suits the size of these objects. Give imgsz= to choose another")

    def set_model_attributes(self) -> None:
        super().set_model_attributes()
        if self.on_cpu and self.args.channels_last is not False:
            self.model.to(memory_format=torch.channels_last)
        for module in self.model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = recipe.NORM_MOMENTUM
        self.model.bf16 = self.on_cpu and precision.on_cpu(self.args.amp not in {False, "fp32"}) == torch.bfloat16
        # Ultralytics' compiled path calls the model without labels, which turns denoising off. Ours compiles itself.
        self.compile, self.args.compile = self.args.compile, False
        self.model.compile_mode = "default" if self.compile is True else self.compile

    def save_model(self) -> bool:
        with replaced(self.args, compile=self.compile):  # a resumed run compiles too
            return super().save_model()

    def auto_batch(self) -> int:
        """Size the batch for a window and not for `imgsz`. Every batch stays a step, with the same weight decay."""
        with replaced(self.args, cache=False):
            window = self.build_dataset(self.data["train"], batch=DEFAULT_CFG.batch).narrow
        with replaced(self.args, imgsz=max(window)):
            batch = super().auto_batch()
        self.args.nbs = self.given.get("nbs", batch)
        return batch

    def get_dataloader(self, dataset_path: Any, batch_size: int = 16, rank: int = 0, mode: str = "train") -> Any:
        if mode != "train":
            batch_size = int(np.clip(VALIDATED_PIXELS // self.args.imgsz**2, 1, batch_size))
        return super().get_dataloader(dataset_path, batch_size, rank, mode)

    def build_dataset(self, img_path: Any, mode: str = "train", batch: int | None = None) -> Any:
        if mode != "train":
            return AeroDataset.build(self.args, self.data, img_path, batch, self.args.split, rect=True)
        smallest = recipe.CPU_WINDOW if self.on_cpu else recipe.DEVICE_WINDOW
        return WindowDataset.build(self.args, self.data, img_path, batch, "train", self.args.rect, smallest=smallest)

    def get_validator(self) -> AeroValidator:
        """Tell the model what it will be trained on, before its average is made from it."""
        model, windows = unwrap_model(self.model), self.train_loader.dataset
        head = model.model[-1]
        head.num_queries = self.args.queries = self.args.queries or max(head.num_queries, windows.most_objects())
        model.object_side, model.frame_side = windows.object_side(), windows.frame_side()
        self.crowding = windows.crowding()
        self.args.max_det = self.max_det  # Ultralytics has lifted it to the most crowded image
        args = copy(self.args)
        args.queries = self.given.get("queries")  # so that the last validation scores as `yolo val` does
        return AeroValidator(self.test_loader, self.save_dir, args, self.callbacks)

    def build_optimizer(
        self,
        model: Any,
        name: str = "auto",
        lr: float = 0.001,
        momentum: float = 0.9,
        decay: float = 0.0,
        **kwargs: Any,
    ) -> torch.optim.Optimizer:
        """Return Muon for `optimizer=auto`, and Ultralytics' optimizer for any other name."""
        if str(name).lower() != "auto":
            return super().build_optimizer(model, name, lr, momentum, decay, **kwargs)
        LOGGER.info(f"{colorstr('optimizer:')} Muon(lr={lr}, momentum={momentum}, weight_decay={decay})")
        return Muon(unwrap_model(model), lr, momentum, decay, precision.on_cpu(True) if self.on_cpu else torch.bfloat16)

    def start_an_epoch(self) -> None:
        super().start_an_epoch()
        self.batches_done = 0
        self.train_loader.dataset.pool.reset()  # so that an epoch's samples do not depend on where the process began

    def preprocess_batch(self, batch: dict[str, Any]) -> dict[str, Any]:
        self.batches_done += 1
        left = (self.epochs - self.epoch) * len(self.train_loader) - self.batches_done
        if not self.args.time and (sentence := self.forecast.step(left)):
            LOGGER.info(f"\n{sentence}")
        if self.on_cpu:
            share = recipe.decoded_share(self.batches_done - 1, self._progress(), self.crowding)
            unwrap_model(self.model).model[-1].decoded_share = share
        batch["label_table"] = label_table(batch)  # before the labels move to the device
        if self.args.channels_last is False or self.device.type not in {"cpu", "cuda"}:
            batch["img"] = batch["img"].contiguous()
        return super().preprocess_batch(batch)

    def optimizer_step(self) -> None:
        """Set this step's rate. Ultralytics' own changes only between epochs, so a short run would never anneal."""
        progress, epochs = self._progress(), self.epoch + (self.batches_done - 1) / len(self.train_loader)
        warm = min(1.0, max(epochs / self.args.warmup_epochs, 2 * progress)) if self.args.warmup_epochs else 1.0
        share = recipe.rate(progress, self.args.lrf, self.args.cos_lr)
        for group in self.optimizer.param_groups:
            start = self.args.warmup_bias_lr if group.get("param_group") == "bias" else 0.0
            group["lr"] = warm * group["initial_lr"] * share + (1 - warm) * start
        self.ema.decay = recipe.average_decay
        super().optimizer_step()

    def _progress(self) -> float:
        """Return the share of the time or of the epochs that is used up."""
        if not self.args.time:
            return (self.epoch + (self.batches_done - 1) / len(self.train_loader)) / self.epochs
        share = [min(1.0, (time.time() - self.train_time_start) / (self.args.time * 3600))]
        if RANK != -1:  # every process must take the same step
            distributed.broadcast_object_list(share, 0)
        return share[0]

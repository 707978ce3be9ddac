"""Read RT-DETR-R18 weights in the `transformers` format into our baseline."""

import re
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from ultralytics.nn.tasks import RTDETRDetectionModel
from ultralytics.utils import LOGGER

from .. import extras
from ..errors import AeroError
from .staging import staged

# Settings that leave no trace in the tensors' shapes, and the values that `rtdetr-r18.yaml` has.
EXPECTED = {
    "model_type": "rt_detr",
    "activation_function": "silu",
    "encoder_activation_function": "gelu",
    "decoder_activation_function": "relu",
    "encoder_attention_heads": 8,
    "decoder_attention_heads": 8,
    "normalize_before": False,
    "eval_size": None,
}
# Their modules, and the rows of `rtdetr-r18.yaml` that these are.
ROWS = {
    **{f"backbone.model.embedder.embedder.{i}": i for i in range(3)},
    **{f"backbone.model.encoder.stages.{i // 2}.layers.{i % 2}": 4 + i for i in range(8)},
    "encoder_input_proj.2": 12,
    "encoder.aifi.0.layers.0": 13,
    "encoder.lateral_convs.0": 14,
    "encoder_input_proj.1": 16,
    "encoder.fpn_blocks.0": 18,
    "encoder.lateral_convs.1": 19,
    "encoder_input_proj.0": 21,
    "encoder.fpn_blocks.1": 23,
    "encoder.downsample_convs.0": 24,
    "encoder.pan_blocks.0": 26,
    "encoder.downsample_convs.1": 27,
    "encoder.pan_blocks.1": 29,
    "": 30,
}
# From their names within a row to ours, applied in order.
RENAMES = {
    r"^layer\.0\.": "cv1.",
    r"^layer\.1\.": "cv2.",
    r"^shortcut\.1\.": "shortcut.",
    r"^conv(\d)\.": r"cv\1.",
    r"^bottlenecks\.": "m.",
    r"\bconvolution\.|^0\.": "conv.",
    r"\bnormalization\.|\bnorm\.|^1\.": "bn.",
    r"^self_attn\.": "ma.",
    r"^mlp\.": "",
    r"^final_layer_norm": "norm2",
    r"final_layer_norm": "norm3",
    r"self_attn_layer_norm": "norm1",
    r"encoder_attn_layer_norm": "norm2",
    r"encoder_attn": "cross_attn",
    r"mlp\.fc": "linear",
    r"\bo_proj": "out_proj",
    r"^decoder_input_proj": "input_proj",
    r"^decoder\.query_pos_head": "query_pos_head",
    r"^decoder\.class_embed": "dec_score_head",
    r"^decoder\.bbox_embed": "dec_bbox_head",
}


def import_weights(source: str, out: str | Path) -> Path:
    """Turn RT-DETR-R18 weights in the `transformers` format into a checkpoint of `rtdetr-r18.yaml`.

    The checkpoint predicts as it is, and starts LA-DETR or AeroRTD through `pretrained=`.

    Args:
        source: a folder, or a hub name such as `PekingU/rtdetr_r18vd_coco_o365`.
        out: the `.pt` file to write. It must not exist yet.
    """
    target = Path(out).expanduser()
    if target.suffix != ".pt" or target.exists():
        raise AeroError(f"{out}: out= must name a new .pt file")
    theirs = _open(str(source))
    model = RTDETRDetectionModel("rtdetr-r18.yaml", nc=theirs.config.num_labels, verbose=False)
    state, wanted = _renamed(theirs.model.state_dict()), model.state_dict()
    state["model.30.denoising_class_embed.weight"] = theirs.model.denoising_class_embed.weight[:-1]  # less its padding
    for name in sorted(state.keys() | wanted.keys()):
        if "num_batches" not in name and getattr(state.get(name), "shape", 0) != getattr(wanted.get(name), "shape", 0):
            raise AeroError(f"{source}: not RT-DETR-R18, from which it differs at {name}")
    model.load_state_dict(state, strict=False)
    for norm in model.modules():
        if isinstance(
            norm, nn.BatchNorm2d
        ):  # Ultralytics gives every model its own epsilon, so the gains make up for it
            variance = norm.running_var
            norm.weight.data *= ((variance + norm.eps) / (variance + theirs.config.batch_norm_eps)).sqrt()  # type: ignore[operator]

    model.names, model.task = dict(sorted(theirs.config.id2label.items())), "detect"
    model.nc = len(model.names)
    with staged(target.parent) as folder:
        torch.save({"model": model.eval(), "epoch": -1, "train_args": {"task": "detect"}}, folder / target.name)
    LOGGER.info(f"Wrote {target}, with {model.nc} classes. Train from it with pretrained={target}")
    return target


def _open(source: str) -> Any:
    extras.require("import", "`aero import`")
    from transformers import AutoConfig, RTDetrForObjectDetection
    from transformers.utils import logging

    logging.disable_progress_bar()
    try:
        config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        for key, value in EXPECTED.items():
            if getattr(config, key, None) != value:
                raise AeroError(f"{source}: not RT-DETR-R18, whose {key} is {value}")
        model, report = RTDetrForObjectDetection.from_pretrained(source, dtype=torch.float32, output_loading_info=True)
    except AeroError:
        raise
    except Exception as error:  # the hub client, the parser and safetensors each have kinds of their own
        raise AeroError(f"{source}: cannot be read as a folder or hub name ({str(error).splitlines()[0]})") from error
    if report["missing_keys"]:
        raise AeroError(f"{source}: has no {min(report['missing_keys'])}")
    return model


def _renamed(theirs: dict[str, Tensor]) -> dict[str, Tensor]:
    ours = {}
    for name, tensor in theirs.items():
        prefix = next(prefix for prefix in ROWS if not prefix or name.startswith(f"{prefix}."))
        rest = name.removeprefix(prefix).lstrip(".")
        for pattern, replacement in RENAMES.items():
            rest = re.sub(pattern, replacement, rest)
        if "q_proj" in rest:  # PyTorch's attention keeps the three projections in one matrix
            tensor = torch.cat([theirs[name.replace("q_proj", f"{part}_proj")] for part in "qkv"])
        if not re.search(r"\b[kv]_proj", rest):
            ours[f"model.{ROWS[prefix]}.{rest.replace('q_proj.', 'in_proj_')}"] = tensor
    return ours

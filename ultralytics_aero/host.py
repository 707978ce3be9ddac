"""What this package needs from Ultralytics, and the check that the installed version has it.

Every Python start imports this file, so its own imports wait inside the functions.
"""

import os

SUPPORTED = ">=8.4.186,<=8.4.190"

# Importing Ultralytics sets this variable to 1 if it is unset, so the user's own choice is read before that.
OMP_THREADS_AT_START = os.environ.get("OMP_NUM_THREADS")

# Seams are "module:attribute" below `ultralytics`, each with the leading parameters that we rely on.
WRAPPED = {
    "cfg:check_dict_alignment": "base custom e allowed_custom_keys",
    "cfg:entrypoint": "debug",
    "data.utils:check_det_dataset": "dataset autodownload split",
    "engine.exporter:Exporter.__call__": "self model",
    "engine.model:Model.__init__": "self model",
    "engine.model:Model._smart_load": "self key",
    "engine.model:Model.export": "self",
    "engine.model:Model.predict": "self source stream",
    "engine.model:Model.train": "self",
    "engine.model:Model.tune": "self",
    "engine.model:Model.val": "self",
    "engine.tuner:Tuner.__init__": "self args",
    "nn.tasks:_SafeLoad.loading": "weight",
    "nn.tasks:parse_model": "d ch verbose",
    "nn.tasks:torch_safe_load": "weight",
    "solutions.solutions:BaseSolution.__init__": "self",
    "utils.checks:check_file": "file",
}
# `require` does not import these: nothing else depends on them.
OPTIONAL = {"cfg:entrypoint", "engine.tuner:Tuner.__init__", "solutions.solutions:BaseSolution.__init__"}
EXTENDED = {
    "data.augment:RandomPerspective.get_params": "self labels",
    "data.augment:RandomPerspective.box_candidates": "box1 box2",
    "data.dataset:YOLODataset.build_transforms": "self hyp",
    "data.dataset:YOLODataset.get_labels": "self",
    "data.dataset:YOLODataset.load_image": "self i",
    "data.loaders:LoadImagesAndVideos._new_video": "self path",
    "engine.exporter:Exporter.get_int8_calibration_dataloader": "self prefix",
    "engine.predictor:BasePredictor.inference": "self im",
    "engine.predictor:BasePredictor.pre_transform": "self im",
    "engine.predictor:BasePredictor.save_predicted_images": "self save_path",
    "engine.predictor:BasePredictor.setup_model": "self model verbose",
    "engine.predictor:BasePredictor.stream_inference": "self source model",
    "engine.predictor:BasePredictor.write_results": "self i",
    "engine.trainer:BaseTrainer._get_warmup_iterations": "self num_batches",
    "engine.trainer:BaseTrainer._build_train_pipeline": "self",
    "engine.trainer:BaseTrainer._handle_nan_recovery": "self epoch",
    "engine.trainer:BaseTrainer._load_checkpoint_state": "self ckpt",
    "engine.trainer:BaseTrainer._model_train": "self",
    "engine.trainer:BaseTrainer._setup_train": "self",
    "engine.trainer:BaseTrainer.check_resume": "self overrides",
    "engine.trainer:BaseTrainer.resume_training": "self ckpt",
    "engine.trainer:BaseTrainer.save_model": "self",
    "engine.trainer:strip_optimizer": "f s updates",
    "engine.trainer:BaseTrainer._setup_scheduler": "self",
    "engine.trainer:BaseTrainer.build_optimizer": "self model name lr momentum decay",
    "engine.trainer:BaseTrainer.optimizer_step": "self",
    "engine.validator:BaseValidator.get_model": "self model trainer",
    "models.yolo.detect.val:DetectionValidator._prepare_batch": "self si batch",
    "models.utils.ops:get_cdn_group": "batch num_classes num_queries class_embed num_dn",
    "nn.autobackend:AutoBackend._model_type": "p",
    "nn.backends.base:BaseBackend.read_metadata": "file",
    "nn.modules.head:RTDETRDecoder.__init__": "self nc ch hd nq ndp nh ndl d_ffn",
    "nn.modules.head:RTDETRDecoder._get_encoder_input": "self x",
    "nn.modules.utils:multi_scale_deformable_attn_pytorch": "value value_spatial_shapes sampling_locations",
    "nn.tasks:RTDETRDetectionModel.predict": "self x profile batch",
    "optim.muon:muon_update": "grad momentum beta",
    "utils.plotting:class_activation_map": "model im paths save_dir",
    "utils.export.openvino:torch2openvino": "model im output_dir dynamic quantize calibration_dataset",
}

_verified = False


def intact(seam: str) -> bool:
    """Say whether a seam is where we expect it, with the parameters that we expect."""
    from importlib import import_module
    from inspect import signature
    from operator import attrgetter

    module, attribute = seam.split(":")
    expected = {**WRAPPED, **EXTENDED}[seam].split()
    try:
        found = list(signature(attrgetter(attribute)(import_module(f"ultralytics.{module}"))).parameters)
    except (ImportError, AttributeError):
        return False
    return found[: len(expected)] == expected


def require() -> None:
    """Raise `HostError` unless every seam is intact."""
    global _verified
    if _verified:
        return
    if moved := [seam for seam in (*WRAPPED, *EXTENDED) if seam not in OPTIONAL and not intact(seam)]:
        from ultralytics import __version__

        from .errors import HostError

        raise HostError(
            f"ultralytics {__version__} has moved {', '.join(moved)}, which ultralytics-aero builds on. "
            f"Install a supported version: pip install 'ultralytics{SUPPORTED}'"
        )
    _verified = True

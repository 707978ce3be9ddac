"""The releases of Ultralytics that we have tested, and the names in it that each thing we do depends on.

A name is "module:attribute" below `ultralytics`, followed by the leading parameters that we rely on. Listed are the
functions that we wrap, replace or override, since Ultralytics would pass over ours in silence if they moved, and its
private ones that we call. A name that we merely import needs no entry: the failed import is reported in the same way.

Every Python start imports this file, so it holds data alone.
"""

OLDEST_TESTED, NEWEST_TESTED = "8.4.145", "8.4.190"

# The modules that have a function for `patching` to wrap.
WRAPPED_MODULES = (
    "cfg",
    "data.utils",
    "engine.exporter",
    "engine.model",
    "engine.tuner",
    "nn.tasks",
    "solutions.solutions",
    "utils.checks",
)

_LOAD = {"engine.model:Model._smart_load": "self key"}
_CALL = _LOAD | {"cfg:check_dict_alignment": "base custom"}
_YAML = {"nn.tasks:parse_model": "d ch verbose"}
_VAL = {
    "data.dataset:YOLODataset.build_transforms": "self hyp",
    "data.dataset:YOLODataset.get_labels": "self",
    "data.dataset:YOLODataset.load_image": "self i",
    "data.utils:check_det_dataset": "dataset autodownload split",
    "engine.validator:BaseValidator.get_model": "self model trainer",
    "models.yolo.detect.val:DetectionValidator._prepare_batch": "self si batch",
    "models.yolo.detect.val:DetectionValidator.build_dataset": "self img_path",
    "models.yolo.detect.val:DetectionValidator.init_metrics": "self model",
    "models.yolo.detect.val:DetectionValidator.postprocess": "self preds",
    "models.yolo.detect.val:DetectionValidator.preprocess": "self batch",
    "models.yolo.detect.val:DetectionValidator.update_metrics": "self preds batch",
}
_PREDICT = {
    "engine.model:Model.predict": "self source stream",
    "engine.predictor:BasePredictor.inference": "self im",
    "engine.predictor:BasePredictor.postprocess": "self preds img orig_imgs",
    "engine.predictor:BasePredictor.preprocess": "self im",
    "engine.predictor:BasePredictor.setup_model": "self model verbose",
    "engine.predictor:BasePredictor.setup_source": "self source",
    "engine.predictor:BasePredictor.stream_inference": "self source",
    "engine.predictor:BasePredictor.write_results": "self i",
}
_TRAIN = {
    "data.augment:RandomPerspective.box_candidates": "box1 box2",
    "data.augment:RandomPerspective.get_params": "self labels",
    "engine.model:Model.train": "self",
    "engine.trainer:BaseTrainer._handle_nan_recovery": "self epoch",
    "engine.trainer:BaseTrainer.build_optimizer": "self model name lr momentum decay",
    "engine.trainer:BaseTrainer.check_resume": "self overrides",
    "engine.trainer:BaseTrainer.final_eval": "self",
    "engine.trainer:BaseTrainer.optimizer_step": "self",
    "engine.trainer:BaseTrainer.preprocess_batch": "self batch",
    "engine.trainer:BaseTrainer.resume_training": "self ckpt",
    "engine.trainer:BaseTrainer.save_model": "self",
    "engine.trainer:strip_optimizer": "f s updates",
}
_EXPORT = {"engine.exporter:Exporter.__call__": "self model", "engine.model:Model.export": "self"}

# Each key completes the sentence "ultralytics-aero cannot ...".
CAPABILITIES = {
    "load": _LOAD,
    "predict": _CALL | _PREDICT,
    "validate": _CALL | _VAL | {"engine.model:Model.val": "self"},
    "train": _CALL | _YAML | _VAL | _TRAIN,
    "export": _CALL | _EXPORT,
}
# The capabilities do without these.
FEATURES = {
    "build a model from its YAML": _YAML,
    "find its files by name": {"nn.tasks:torch_safe_load": "weight", "utils.checks:check_file": "file"},
    "load in restricted mode": {"nn.tasks:_SafeLoad.loading": "weight"},
    "recognise its exports": {
        "engine.model:Model.__init__": "self",
        "nn.backends.base:BaseBackend.read_metadata": "file",
    },
    "draw heatmaps": {"utils.plotting:class_activation_map": "model im paths save_dir"},
    "notice a full disk": {"engine.predictor:BasePredictor.save_predicted_images": "self save_path"},
    "tune": {"engine.model:Model.tune": "self", "engine.tuner:Tuner.__init__": "self args"},
    "give solutions its defaults": {"solutions.solutions:BaseSolution.__init__": "self"},
    "shorten errors under `yolo`": {"cfg:entrypoint": "debug"},
    "export to onnx": {
        "engine.exporter:Exporter.export_onnx": "",
        "utils.export.engine:torch2onnx": "model im output_file opset input_names output_names dynamic",
    },
    "export to openvino": {
        "engine.exporter:Exporter.export_openvino": "",
        "utils.export.openvino:torch2openvino": "model im output_dir dynamic quantize calibration_dataset",
    },
    "calibrate INT8": {"engine.exporter:Exporter.get_int8_calibration_dataloader": "self prefix"},
}
NEEDS = CAPABILITIES | FEATURES
PARAMETERS = {name: parameters for needs in NEEDS.values() for name, parameters in needs.items()}

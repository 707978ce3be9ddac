import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import QUICK, picture, put, run, snapshot
from ultralytics import RTDETR, YOLO

from ultralytics_aero import AeroError
from ultralytics_aero.nn.model import AeroModel
from ultralytics_aero.train.muon import Muon


def rates_of(model):
    rates = []
    model.add_callback("on_train_batch_end", lambda trainer: rates.append(trainer.optimizer.param_groups[0]["lr"]))
    return rates


@pytest.mark.parametrize("name", ["la-detr.yaml", "aerortd.yaml", "rtdetr-r18.yaml"])
@pytest.mark.slow
def test_paper_models_train_validate_and_predict(name, scenes):
    model = RTDETR(name)
    model.train(data=scenes, **QUICK | {"imgsz": 64, "batch": 8})
    assert np.isfinite(float(model.trainer.loss.detach()))
    assert model.val(plots=False).nt_per_class.sum() > 0
    assert len(model.predict(scenes.parent / "images/val/0000.jpg", conf=0.0)[0].boxes) > 0


@pytest.mark.slow
def test_the_yolo_command_does_it_all(scenes, tmp_path):
    run(
        "yolo",
        "train",
        "model=aero-n.yaml",
        f"data={scenes}",
        "imgsz=128",
        "epochs=1",
        "queries=40",
        f"project={tmp_path}",
    )
    best = tmp_path / "train/weights/best.pt"
    assert YOLO(best).model.model[-1].num_queries == 40
    assert "mAP50" in run("yolo", "val", f"model={best}", "plots=False").stdout
    run("yolo", "predict", f"model={best}", f"source={scenes.parent}/images/val", f"project={tmp_path}")
    assert len(list(tmp_path.glob("predict/*.jpg"))) == 8


@pytest.mark.slow
def test_the_recipe_is_the_default_and_the_users_arguments_win(scenes):
    model = YOLO("aero-n.yaml")
    rates = rates_of(model)
    model.train(data=scenes, **QUICK | {"epochs": 4}, lr0=0.003, warmup_epochs=0, val=False)
    assert isinstance(model.trainer.optimizer, Muon)
    assert rates[0] == rates[2] == 0.003
    assert rates[-3] > rates[-2] > rates[-1]  # it falls within an epoch

    model = YOLO("aero-n.yaml")
    given = {"optimizer": "SGD", "lr0": 0.01, "mosaic": 1.0, "mixup": 0.5, "batch": 16, "nbs": 64, "box": 15.0}
    model.train(data=scenes, **QUICK | given)
    assert isinstance(model.trainer.optimizer, torch.optim.SGD)
    assert {key: getattr(model.trainer.args, key) for key in given} == given
    assert model.trainer.model.criterion.gains["giou_loss"] == 2


@pytest.mark.slow
def test_compiling_keeps_denoising_on(scenes, monkeypatch):
    graphs, denoised = [], []
    compiled = torch.compile(AeroModel.head_inputs, backend=lambda graph, _: graphs.append(graph) or graph)
    monkeypatch.setattr("ultralytics_aero.nn.model._compiled", lambda _: compiled)
    monkeypatch.setattr("ultralytics_aero.train.recipe.decoded_share", lambda *_: 1.0)
    model = YOLO("aero-n.yaml")

    def watch(trainer):
        trainer.model.model[-1].register_forward_hook(lambda _, __, out: denoised.append(bool(out.denoising)))

    model.add_callback("on_train_start", watch)
    model.train(data=scenes, **QUICK, compile=True)
    assert (len(graphs), denoised, model.ckpt["train_args"]["compile"]) == (1, [True, True], True)


@pytest.mark.slow
def test_two_processes_use_every_parameter_and_stay_in_step(tmp_path):
    script = """
import pathlib, sys, torch
from ultralytics import YOLO
from ultralytics_aero.train.muon import Muon

rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", pathlib.Path("meet").resolve().as_uri(), world_size=2, rank=rank)
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(YOLO("aero-n.yaml").model)  # an unused parameter is an error
optimizer = Muon(model.module, 0.004, 0.95, 0.05)
for objects in 3 * rank, 2, 3 * (1 - rank):
    labels = {"cls": torch.zeros(objects, 1), "bboxes": torch.rand(objects, 4) / 2, "batch_idx": torch.zeros(objects)}
    model({"img": torch.rand(2, 3, 64, 64), **labels})[0].backward()
    optimizer.step()
    optimizer.zero_grad()
torch.save(dict(model.named_parameters()), f"{rank}.pt")
torch.distributed.destroy_process_group()
"""
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda rank: run("python", "-c", script, rank, OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo"), (0, 1)
            )
        )
    torch.testing.assert_close(torch.load("0.pt"), torch.load("1.pt"), rtol=0, atol=0)


@pytest.mark.slow
def test_training_leaves_the_users_folder_alone_and_keeps_every_image(scenes, tmp_path):
    folder = shutil.copytree(scenes.parent, tmp_path / "mine")
    for split in "train", "val":
        image = folder / "images" / split / "0000.jpg"
        put(image, image.read_bytes() + b"camera notes")
        np.save(image.with_suffix(".npy"), np.zeros((96, 128), np.uint16))
        put(folder / "labels" / split / "0001.txt", "0 1.02 0.5 0.1 0.1\n1 0.5 0.5 0 0.1\n")
    before = snapshot(folder)
    model = YOLO("aero-n.yaml")
    model.train(data=folder / "data.yaml", **QUICK)
    assert snapshot(folder) == before
    assert len(model.trainer.train_loader.dataset.labels) == 16


@pytest.mark.slow
def test_grey_crowded_data_gets_one_channel_and_enough_queries(scenes, tmp_path):
    folder = shutil.copytree(scenes.parent, tmp_path / "mine")
    put(folder / "data.yaml", scenes.read_text() + "channels: 1\n")
    put(folder / "labels/train/0000.txt", "".join(f"0 {(i + 1) / 402} 0.5 0.004 0.1\n" for i in range(400)))
    model = YOLO("aero-n.yaml")
    model.train(data=folder / "data.yaml", **QUICK)
    assert (model.model.model[0].conv.in_channels, model.model.model[-1].num_queries) == (1, 400)
    assert len(model.predict(folder / "images/val/0000.jpg", imgsz=256, conf=0.0)[0].boxes) > 300


def test_a_bad_value_is_refused_at_once(scenes):
    with pytest.raises(AeroError, match="queries=0"):
        YOLO("aero-n.yaml").train(data=scenes, queries=0)
    with pytest.raises(AeroError, match="whole frames"):
        YOLO("aero-n.yaml").train(data=scenes, crop=64, multi_scale=0.2)
    for given, message in ({"tile": 64, "mosaic": 1.0}, "with tile"), ({"distill_model": "a.pt"}, "YOLO head"):
        with pytest.raises(AeroError, match=message):
            YOLO("aero-n.yaml").train(data=scenes, **given)


def test_a_class_that_the_dataset_lacks_is_refused_before_training(scenes):
    with pytest.raises(AeroError, match="has no class 7"):
        YOLO("aero-n.yaml").train(data=scenes, classes=[0, 7])


def prepared(model, **given):
    """Return the trainer as it stands before its first step."""

    def stop(_):
        raise InterruptedError

    model.add_callback("on_train_start", stop)
    with pytest.raises(InterruptedError):
        model.train(device="cpu", plots=False, **given)
    return model.trainer


def test_an_automatic_batch_is_sized_for_a_window_and_keeps_the_weight_decay(scenes, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "ultralytics.engine.trainer.check_train_batch_size", lambda **given: asked.append(given["imgsz"]) or 128
    )
    trainer = prepared(YOLO("aero-n.yaml"), data=scenes, batch=-1)
    assert (asked, trainer.args.imgsz, trainer.batch_size) == ([192], 640, 128)
    assert trainer.optimizer.param_groups[0]["weight_decay"] == 0.05


def test_the_scale_comes_from_the_data_unless_it_is_given(tmp_path):
    for split in "train", "val":
        picture(tmp_path / f"images/{split}/a.jpg", (1920, 64))
        put(tmp_path / f"labels/{split}/a.txt", f"0 0.5 0.5 {46 / 1920} {46 / 64}")
    data = put(tmp_path / "data.yaml", "train: images/train\nval: images/val\nnames: [a]\n")
    trainer = prepared(YOLO("aero-n.yaml"), data=data)
    assert (trainer.args.imgsz, trainer.ema.ema.frame_side) == (960, 1920)
    assert trainer.ema.ema.object_side == pytest.approx(23)
    assert prepared(YOLO("aero-n-hituav.pt"), data=data).args.imgsz == 960
    for given in {"imgsz": 640}, {"cfg": "la-detr-paper.yaml"}:
        assert prepared(YOLO("aero-n.yaml"), data=data, **given).args.imgsz == 640


@pytest.mark.parametrize("queries", [7, 900])
def test_fine_tuning_keeps_the_checkpoints_queries(queries, scenes):
    model = YOLO("aero-n-hituav.pt")
    model.model.model[-1].num_queries = queries
    assert prepared(model, data=scenes).ema.ema.model[-1].num_queries == queries

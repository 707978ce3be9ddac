import pytest
import torch
from support import QUICK, put, shake
from ultralytics import YOLO
from ultralytics.nn.modules import RepC3

from ultralytics_aero import AeroError, import_weights
from ultralytics_aero.nn.blocks.residual import Residual
from ultralytics_aero.nn.model import AeroModel

pytestmark = pytest.mark.slow


def published(folder, **changes):
    """A randomly initialised RT-DETR-R18, with batch norms that fit its activations as trained ones would."""
    transformers = pytest.importorskip("transformers")
    torch.manual_seed(0)
    backbone = transformers.RTDetrResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic", out_indices=[2, 3, 4]
    )
    settings = {"encoder_in_channels": [128, 256, 512], "hidden_expansion": 0.5, "decoder_layers": 3} | changes
    config = transformers.RTDetrConfig(
        backbone_config=backbone,
        freeze_backbone_batch_norms=False,
        id2label={0: "car", 1: "kite", 2: "person"},
        **settings,
    )
    model = shake(transformers.RTDetrForObjectDetection(config))
    for module in model.modules():
        module.momentum = 1.0
    with torch.no_grad():
        model.train()(torch.rand(2, 3, 160, 160))
    model.save_pretrained(folder)
    return model.eval()


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    folder = tmp_path_factory.mktemp("published")
    return published(folder), import_weights(folder, folder / "r18.pt")


@torch.no_grad()
def test_our_baseline_gives_the_same_boxes_and_scores(imported):
    image = torch.rand(1, 3, 160, 192)
    theirs, (boxes, logits, *_) = imported[0](image), YOLO(imported[1]).model(image)[1]
    ours = torch.cat([boxes[0, 0], logits[0, 0].sigmoid()], 1)
    expected = torch.cat([theirs.pred_boxes[0], theirs.logits[0].sigmoid()], 1)
    assert expected.std(0).min() > 1e-3
    assert torch.cdist(expected, ours, p=torch.inf).amin(1).max() < 1e-4  # near-equal scores may swap two queries


@pytest.mark.parametrize("name", ["la-detr.yaml", "aerortd.yaml"])
def test_weights_reach_their_counterparts_in_other_rows(name, imported):
    source, model = YOLO(imported[1]).model, AeroModel(name, nc=2, verbose=False)
    model.names = {0: "person", 1: "boat"}
    model.load(source)
    for kind in Residual, RepC3:
        theirs, ours = ([m.cv1.conv.weight for m in n.model if isinstance(m, kind)] for n in (source, model))
        for given, taken in zip(theirs, ours, strict=True):
            assert torch.equal(taken[:, : given.shape[1]], given)
            assert not taken[:, given.shape[1] :].any()
    assert torch.equal(model.model[13].fc1.weight, source.model[13].fc1.weight)
    theirs, ours = source.model[-1], model.model[-1]
    torch.testing.assert_close(ours.decoder.state_dict(), theirs.decoder.state_dict())
    assert torch.equal(ours.enc_score_head.weight[0], theirs.enc_score_head.weight[2])


def test_training_takes_them_and_reports_how_much(imported, scenes, monkeypatch):
    said = []
    monkeypatch.setattr("ultralytics_aero.nn.model.LOGGER.info", said.append)
    YOLO("la-detr.yaml").train(data=scenes, pretrained=str(imported[1]), **QUICK | {"imgsz": 64})
    (report,) = (line for line in said if line.startswith("Transferred"))
    assert 90 < float(report.split("(")[1].split("%")[0]) < 100


def test_other_networks_and_existing_files_are_refused(tmp_path):
    published(tmp_path / "deeper", decoder_layers=4)
    with pytest.raises(AeroError, match="deeper: not RT-DETR-R18"):
        import_weights("deeper", "new.pt")
    with pytest.raises(AeroError, match="cannot be read"):
        import_weights(str(tmp_path / "nowhere"), "new.pt")
    with pytest.raises(AeroError, match="must name a new"):
        import_weights("deeper", put(tmp_path / "mine.pt", "mine"))

import pytest
import torch
from support import shake
from ultralytics.nn.modules.transformer import MSDeformAttn

from ultralytics_aero.nn import AeroDecoder
from ultralytics_aero.nn.head import geometry
from ultralytics_aero.nn.head.deformable import DeformableAttention
from ultralytics_aero.nn.head.targets import Targets


def maps(height, width, batch=1):
    return [torch.randn(batch, 16, height // s, width // s) for s in (8, 16, 32)]


def head(nc=3, queries=50):
    return AeroDecoder([16] * 3, nc, 32, queries, 4, 4, 2, 64)


@pytest.mark.parametrize("nc", [1, 10, 80])
def test_class_prior_is_one_percent(nc):
    decoder = head(nc)
    for layer in decoder.enc_score_head, *decoder.dec_score_head:
        torch.testing.assert_close(layer.bias.sigmoid(), torch.full((nc,), 0.01))


@pytest.mark.parametrize(("height", "width"), [(64, 96), (2176, 3840)])
def test_anchors_are_in_pixels_and_reach_the_border(height, width):
    anchors = geometry.grid_anchors([[height // s, width // s] for s in (8, 16, 32)], torch.device("cpu"))
    assert anchors[0].tolist() == [4, 4, 16, 16]
    assert anchors[height * width // 64 - 1].tolist() == [width - 4, height - 4, 16, 16]
    assert geometry.frame_size(anchors).tolist() == [width, height, width, height]


def test_geometry_stays_exact_on_a_4k_frame_in_bf16():
    with torch.no_grad(), torch.autocast("cpu"):
        detections, raw = head().eval()(maps(2176, 3840))
    assert detections.dtype == raw[0].dtype == torch.float32
    assert (raw[0][..., :2] % 4 == 0).all()  # an untrained head returns cell centres, which bf16 would round


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_head_runs_with_half_weights(dtype):
    detections, _ = shake(head()).to(dtype)([x.to(dtype) for x in maps(64, 96)])
    assert detections.dtype == torch.float32
    assert detections.isfinite().all()


def test_each_query_gives_one_clipped_box_by_falling_score():
    detections, raw = shake(head())(maps(64, 64, batch=2))
    assert detections.shape == (2, 50, 6)
    assert geometry.corners(raw[0])[0].min() < 0
    low, high = geometry.corners(detections[..., :4])
    assert low.min() >= -1e-6
    assert high.max() <= 1 + 1e-6
    torch.testing.assert_close(detections[..., 4], raw[1][-1].sigmoid().amax(-1).sort(descending=True).values)


def test_overshadowed_is_the_overlap_with_a_better_box():
    boxes = torch.tensor([[[10.0, 10, 10, 10], [15, 10, 10, 10], [90, 90, 4, 4]]])
    covered = geometry.overshadowed(boxes, torch.tensor([[2.0, 1, 0]]))
    torch.testing.assert_close(covered, torch.tensor([[0, 1 / 3, 0]]))


@pytest.mark.parametrize("route", ["project_then_sample", "project_then_gather", "sample_then_project"])
def test_every_route_of_attention_equals_the_hosts(route, monkeypatch):
    ours, hosts = shake(DeformableAttention(32, 3, 4, 4)), MSDeformAttn(32, 3, 4, 4)
    hosts.load_state_dict(ours.state_dict())
    monkeypatch.setattr(ours, "project_then_sample", getattr(ours, route))
    shapes = [[8, 12], [4, 6], [2, 3]]
    query, features = torch.randn(2, 40, 32), torch.randn(2, 126, 32)
    boxes = torch.rand(2, 40, 4) * torch.tensor([1.4, 1.4, 1, 1]) - torch.tensor([0.2, 0.2, 0, 0])  # some lie outside
    expected = hosts(query, boxes[:, :, None], features, shapes)
    torch.testing.assert_close(ours(query, boxes, features, shapes), expected, atol=1e-5, rtol=0)


def test_real_queries_cannot_see_denoising_queries():
    decoder, x = shake(head()).train(), maps(64, 64)
    labels = {"batch_idx": torch.tensor([0]), "img": torch.zeros(1, 3, 64, 64)}
    first, second = (
        decoder(x, Targets.of({**labels, "cls": torch.tensor([c]), "bboxes": torch.tensor([[v, v, 0.2, 0.2]])}))
        for c, v in ((0, 0.3), (2, 0.7))
    )
    count = first.proposal_boxes.shape[1]
    assert not torch.equal(first.logits, second.logits)
    torch.testing.assert_close(first.logits[:, :, -count:], second.logits[:, :, -count:])

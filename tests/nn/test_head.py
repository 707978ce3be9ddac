import numpy as np
import pytest
import torch
from support import shake
from ultralytics.nn.modules.transformer import MSDeformAttn

from ultralytics_aero.nn import AeroDecoder
from ultralytics_aero.nn.head import crowds, geometry
from ultralytics_aero.nn.head.deformable import DeformableAttention
from ultralytics_aero.nn.head.denoising import Denoising
from ultralytics_aero.nn.head.outputs import Predictions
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
    anchors = geometry.grid_anchors([[height // s, width // s] for s in (8, 16, 32)], torch.zeros(1))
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
    logits = torch.tensor([[2.0, 1, 0]])
    distances, covered = geometry.Pairs.of(boxes, logits, boxes, logits)
    torch.testing.assert_close(covered, torch.tensor([[0, 1 / 3, 0]]))
    torch.testing.assert_close((distances[0, 0] - distances[0, 0, 0]).exp(), 1 + torch.tensor([0, 25, 12800]) / 101)


def test_geometry_survives_fp16_on_a_4k_frame():
    tiny, large = (
        [[8, 8, 4, 4], [3830, 2150, 3, 3], [3830, 2150, 3, 3]],
        [[400, 400, 260, 260], [1920, 1080, 3840, 2160]],
    )
    boxes, logits = torch.tensor([tiny + large]).float(), torch.arange(5.0)[None]
    exact, rounded = (
        geometry.Pairs.of(*(t.to(kind) for t in (boxes, logits) * 2)) for kind in (torch.float, torch.half)
    )
    torch.testing.assert_close([t.float() for t in rounded], list(exact), atol=0.01, rtol=0)


@torch.no_grad()
def test_the_head_stays_finite_on_large_boxes_when_every_result_is_rounded_to_fp16():
    class Rounding(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            result = function(*args, **kwargs or {})
            rounds = isinstance(result, torch.Tensor) and result.dtype == torch.float32 and result._base is None
            return result.copy_(result.half()) if rounds else result

    decoder = head().eval()
    decoder.enc_bbox_head.layers[-1].bias[2:] = 3.0  # every box is over 300 pixels a side
    with Rounding():
        assert decoder(maps(640, 640))[0].isfinite().all()


def test_iou_and_giou_worked_by_hand():
    others = torch.tensor([[5.0, 5, 10, 10], [10, 10, 10, 10], [25, 5, 10, 10]])
    iou, giou = geometry.overlaps(others[:1], others)
    torch.testing.assert_close(iou, torch.tensor([1, 25 / 175, 0]))
    torch.testing.assert_close(giou, torch.tensor([1, 25 / 175 - 50 / 225, -1 / 3]))


def test_with_a_floor_an_image_gets_a_query_for_each_likely_proposal_whatever_its_batch():
    decoder, x = shake(head()), maps(256, 256, batch=2)
    decoder.num_queries = 10**6
    best = Predictions(*decoder(x)[1]).proposal_logits.amax(-1).sigmoid()
    decoder.floor = best.quantile(0.7).item()
    together, raw = decoder(x)
    assert (together[..., 4] > 0).sum(1).tolist() == ((best > decoder.floor).sum(1) / 32).ceil().mul(32).tolist()
    assert together.shape[1] > crowds.CROWD
    torch.testing.assert_close(Predictions(*raw).scores.amax(-1), together[..., 4])
    alone = decoder([level[1:] for level in x])[0]
    torch.testing.assert_close(together[1:, : alone.shape[1], 4], alone[..., 4])


@pytest.mark.parametrize("count", [301, 1000])
def test_a_crowd_is_split_so_that_each_query_sees_its_nearest_neighbours(count):
    boxes = torch.rand(count, 4) * 1000
    groups = crowds.Neighbourhoods.of(boxes)
    own, others = groups.split(torch.arange(count)[None])
    assert groups.join(own).tolist() == [list(range(count))]
    seen = groups.join(others[:, None].expand(-1, own.shape[1], -1))[0]
    nearest = torch.cdist(boxes[:, :2], boxes[:, :2]).topk(6, largest=False).indices
    assert (nearest[:, :, None] == seen[:, None]).any(-1).all()
    assert seen.shape == (count, crowds.CONTEXT)


def targets(counts):
    owners = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    boxes = torch.rand(len(owners), 4) / 4 + 0.25
    labels = {"batch_idx": owners, "cls": torch.arange(len(owners)) % 3, "bboxes": boxes}
    return Targets.of(labels | {"img": torch.zeros(len(counts), 3, 64, 64)})


def test_the_decoder_is_taught_on_images_of_alike_crowding_and_on_each_as_often():
    batch = targets([0, 40, 1, 30, 2, 20, 3, 10])
    draws = np.array([batch.alike(2) for _ in range(2000)])
    np.testing.assert_allclose(np.bincount(draws.ravel()), 500, rtol=0.15)
    assert np.ptp(batch.counts[draws], axis=1).max() == 20
    taken = batch.take(np.array([6, 0, 2]))
    assert taken.images.tolist() == [0, 0, 0, 2]
    assert torch.equal(taken.boxes, torch.cat([batch.boxes[batch.images == i] for i in (6, 2)]))


def test_denoising_shakes_each_images_own_labels_and_puts_back_only_the_near_copies():
    batch = targets([2, 0, 5])
    copies = Denoising.of(batch, pairs=4, queries=3, classes=3)
    assert sorted(copies.labels[:4].tolist()) == [0, 0, 1, 1]
    assert len(set(copies.labels[4:].tolist()) & {2, 3, 4, 5, 6}) == 4
    truth, image = batch.boxes[copies.labels], batch.images[copies.labels]
    moved = (copies.boxes[image, copies.slots] - truth)[:, :2].abs() / truth[:, 2:]
    assert 0 < moved.min() <= moved.max() <= 0.5
    assert copies.blocked[0, 0].tolist() == [False, False, True, True] * 2 + [False] * 3


@pytest.mark.parametrize("route", ["project_then_sample", "project_then_gather", "sample_then_project"])
def test_every_route_of_attention_equals_the_stock(route, monkeypatch):
    ours, stock = shake(DeformableAttention(32, 3, 4, 4)), MSDeformAttn(32, 3, 4, 4)
    stock.load_state_dict(ours.state_dict())
    monkeypatch.setattr(ours, "project_then_sample", getattr(ours, route))
    shapes = [[8, 12], [4, 6], [2, 3]]
    query, features = torch.randn(2, 40, 32), torch.randn(2, 126, 32)
    boxes = torch.rand(2, 40, 4) * torch.tensor([1.4, 1.4, 1, 1]) - torch.tensor([0.2, 0.2, 0, 0])  # some lie outside
    expected = stock(query, boxes[:, :, None], features, shapes)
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


def test_labels_are_not_sent_without_waiting_to_a_device_other_than_cuda():
    """Apple's MPS would read them after their memory was given to something else."""
    asked = []

    class Transfers(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            if function is torch.Tensor.to:
                asked.append(bool((kwargs or {}).get("non_blocking")))
            return function(*args, **kwargs or {})

    batch = {"img": torch.empty(1, 3, 64, 64, device="meta"), "cls": torch.zeros(1, 1), "batch_idx": torch.zeros(1)}
    with Transfers():
        targets = Targets.of(batch | {"bboxes": torch.full((1, 4), 0.5)})
    assert (targets.boxes.device.type, set(asked)) == ("meta", {False})

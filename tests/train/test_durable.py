import errno
import shutil
import time
from pathlib import Path

import pytest
import torch
from support import QUICK, snapshot
from ultralytics import YOLO

from ultralytics_aero import AeroError

pytestmark = pytest.mark.slow
GIVEN = QUICK | {"epochs": 3, "crop": 64, "queries": 33, "lr0": 0.001}


class Killed(BaseException):
    pass


def start(scenes, event=None, action=None, epoch=1, **given):
    """Return a model that will act once at an event of an epoch, and the call that trains it."""
    model, pending = YOLO("aero-n.yaml"), [action]
    if event:
        model.add_callback(event, lambda trainer: trainer.epoch == epoch and pending and pending.pop()(trainer))
    return model, lambda: model.train(data=scenes, **GIVEN | given)


def kill(_):
    raise Killed


def resume(model):
    resumed = YOLO(model.trainer.last)
    resumed.train(resume=True)
    assert resumed.trainer.read_results_csv()["epoch"] == [1, 2, 3]
    assert sorted(path.name for path in resumed.trainer.wdir.iterdir()) == ["best.pt", "last.pt"]
    assert resumed.model.model[-1].num_queries == 33
    return resumed


@pytest.mark.trains
def test_a_resumed_run_ends_on_the_weights_of_an_uninterrupted_one(scenes):
    whole, train = start(scenes)
    train()
    model, train = start(scenes, "on_train_batch_end", kill)
    with pytest.raises(Killed):
        train()
    torch.testing.assert_close(
        resume(model).trainer.model.state_dict(), whole.trainer.model.state_dict(), rtol=0, atol=0
    )


def test_a_full_disk_leaves_the_last_checkpoint_whole(scenes, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[:1000])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        model, train = start(scenes, "on_train_epoch_end", lambda _: patch.setattr(Path, "write_bytes", write_half))
        with pytest.raises(AeroError, match=r"cannot save epoch 2 \(No space"):
            train()
    resume(model)


def test_a_run_killed_while_finishing_is_finished_once_and_never_restarted(scenes):
    model, train = start(scenes, "on_model_save", kill, epoch=2)
    with pytest.raises(Killed):
        train()
    last = resume(model).trainer.last
    for how in True, str(last):
        with pytest.raises(AeroError, match="nothing to resume"):
            YOLO(last).train(resume=how)


def test_a_time_budget_spans_resumes_and_anneals(scenes, monkeypatch):
    now, rates = [0.0], []
    monkeypatch.setattr(time, "time", lambda: now[0])

    def one_minute(trainer):
        now[0] += 60
        rates.append(trainer.optimizer.param_groups[0]["lr"])

    model, train = start(scenes, "on_model_save", kill, time=0.2, crop=0, epochs=100, val=False)
    model.add_callback("on_train_batch_end", one_minute)
    with pytest.raises(Killed):
        train()
    resumed = YOLO(model.trainer.last)
    resumed.add_callback("on_train_batch_end", one_minute)
    resumed.train(resume=True)
    assert len(rates) == 12
    assert rates[4] == 0.001 > 4 * rates[-1]


def poison(trainer):
    trainer.model.model[0].conv.weight.data.fill_(torch.nan)


def test_divergence_goes_back_to_the_last_checkpoint(scenes):
    model, train = start(scenes, "on_train_batch_start", poison)
    train()
    assert model.trainer.read_results_csv()["epoch"] == [1, 2, 3]
    assert all(p.isfinite().all() and p.any() for p in YOLO(model.trainer.last).model.model[0].parameters())


def test_divergence_with_nothing_to_go_back_to_stops_and_saves_nothing(scenes):
    model, train = start(scenes, "on_train_batch_start", poison, epoch=0)
    with pytest.raises(AeroError, match="diverged in epoch 1"):
        train()
    assert not list(model.trainer.wdir.iterdir())


@pytest.mark.parametrize("alone", [False, True])
def test_a_moved_run_resumes_where_it_is_and_leaves_the_old_place_alone(alone, scenes, tmp_path):
    model, train = start(scenes, "on_model_save", kill)
    with pytest.raises(Killed):
        train()
    old = model.trainer.save_dir
    if alone:
        last, home = Path(shutil.copy(model.trainer.last, tmp_path)), tmp_path / "resumed"
    else:
        home = shutil.copytree(old, tmp_path / "moved")
        last = home / "weights/last.pt"
    before, resumed = snapshot(old), YOLO(last)
    resumed.train(resume=True)
    assert snapshot(old) == before
    assert (resumed.trainer.save_dir, resumed.trainer.read_results_csv()["epoch"]) == (home, [1, 2, 3])


def test_a_mistyped_checkpoint_is_not_replaced_by_the_latest_run():
    with pytest.raises(AeroError, match=r"lats\.pt: no such checkpoint"):
        YOLO("aero-n.yaml").train(resume="lats.pt")

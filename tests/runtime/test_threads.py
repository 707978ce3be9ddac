from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest
import torch
from support import put, run
from ultralytics import YOLO

from ultralytics_aero.runtime import threads

PROGRAM = """
{}
import ultralytics
from ultralytics_aero.runtime import threads
print("threads", threads.chosen)
"""


@pytest.fixture(autouse=True)
def three_cores_and_no_choice(monkeypatch, request):
    before = torch.get_num_threads()
    monkeypatch.setattr(threads, "chosen", None)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # as importing Ultralytics leaves it
    if "quota" not in request.node.name:
        monkeypatch.setattr(threads, "available", lambda: 3)
    yield
    threads.switch(before)


@pytest.mark.parametrize(("asked", "expected"), [(None, 3), (1, 1), (2, 2)])
def test_prediction_takes_the_users_count_or_all_cores_and_leaves_the_count_alone(asked, expected):
    model, seen = YOLO("aero-n-hituav.pt"), []
    model.model.model[-1].register_forward_hook(lambda *_: seen.append(torch.get_num_threads()))
    if asked:
        torch.set_num_threads(asked)
    else:
        threads.switch(4)
    model.predict(np.zeros((32, 32, 3), np.uint8), imgsz=32, verbose=False)
    assert (seen[-1], torch.get_num_threads()) == (expected, asked or 4)


def test_a_count_that_ultralytics_sets_is_not_the_users():
    from ultralytics.utils.torch_utils import select_device

    select_device("cpu", verbose=False)
    assert threads.count() == 3


def test_overlapping_python_threads_each_get_the_count_and_leave_the_earlier_one():
    threads.switch(2)
    first_is_in, both_are_in, first_is_out = Barrier(2), Barrier(2), Barrier(2)

    def call(first):
        if not first:
            first_is_in.wait(9)
        with threads.using():
            if first:
                first_is_in.wait(9)
            both_are_in.wait(9)
            if not first:
                first_is_out.wait(9)
            inside = torch.get_num_threads()
        if first:
            first_is_out.wait(9)
        return inside, torch.get_num_threads()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(call, [True, False])) == [(3, 2), (3, 2)]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == 2


@pytest.mark.parametrize(
    ("membership", "files", "cores"),
    [
        ("0::/", {"cpu.max": "max 100000"}, 16),
        ("0::/", {"cpu.max": "150000 100000"}, 2),
        ("0::/pods/job", {"pods/cpu.max": "300000 100000", "pods/job/cpu.max": "max 100000"}, 3),
        ("3:cpu,cpuacct:/docker/ab", {"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ("3:cpu:/", {"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 16),
    ],
)
def test_a_containers_quota_limits_the_cores(membership, files, cores, tmp_path, monkeypatch):
    for name, text in files.items():
        put(tmp_path / name, text)
    monkeypatch.setattr(threads, "MEMBERSHIPS", put(tmp_path / "cgroup", membership))
    monkeypatch.setattr(threads, "CGROUPS", tmp_path)
    monkeypatch.setattr(threads, "quotas", threads.quotas.__wrapped__)
    monkeypatch.setattr(threads, "physical_cores", lambda: 16)
    monkeypatch.setattr(threads.os, "sched_getaffinity", lambda _: range(32), raising=False)
    assert threads.count() == cores


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "first", "chosen"),
    [
        ("", "", None),
        ("", "import os; os.environ['OMP_NUM_THREADS'] = '1'", 1),
        ("2", "import torch; torch.set_num_threads(1)", 1),
    ],
)
def test_a_count_given_before_ultralytics_is_imported_is_kept(variable, first, chosen):
    assert f"threads {chosen}" in run("python", "-c", PROGRAM.format(first), OMP_NUM_THREADS=variable).stdout

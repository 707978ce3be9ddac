"""The manual's commands, page by page and as written. Only the data and the length of trainings are smaller."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import cv2
import pytest
from support import put, write_coco, write_visdrone, write_voc
from surveying import flying
from ultralytics import YOLO, settings
from ultralytics.cfg import entrypoint
from ultralytics.engine.model import Model

from ultralytics_aero import cli, shipped

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md")))}
# These install, download or take minutes. The program that runs without us has a test of its own.
ELSEWHERE = r"pip |python3 -m venv|\.ci/run|pytest|aero demo|aero check|aero import|python tools/|import cv2"


def steps(page):
    for language, block in re.findall(r"(?s)```(sh|python)\n(.*?)```", page.read_text("utf-8")):
        parts = block.replace("\\\n", " ").splitlines() if language == "sh" else [block]
        yield from ((language, part) for part in parts if part and not re.match(ELSEWHERE, part))


@pytest.fixture
def desk(scenes, datasets, tmp_path, monkeypatch):
    """The files that the manual takes a reader to have."""
    write_coco(datasets / "HIT-UAV", hit_uav=True)
    write_visdrone(datasets / "VisDrone")
    write_visdrone(tmp_path, ["val"])
    write_voc(tmp_path / "my-flights")
    (tmp_path / "tools").symlink_to(ROOT / "tools")
    frame = cv2.imread(str(scenes.parent / "images/val/0000.jpg"))
    cv2.imwrite("frame.jpg", frame)
    cv2.imwrite("survey.jpg", cv2.repeat(frame, 4, 4))
    flying.photo("flight/DJI_0001.JPG", xmp=flying.pose((0, 0)))
    video = cv2.VideoWriter("flight.mp4", cv2.VideoWriter_fourcc(*"mp4v"), 30, frame.shape[1::-1])
    for _ in range(3):
        video.write(frame)
    video.release()
    rows = "  - [-1, 1, Conv, [16, 3, 2]]\n" * 3 + "  - [-1, 1, Separable, [128, 5]]\n"
    put(tmp_path / "mine.yaml", f"nc: 2\nbackbone:\n{rows}head:\n  - [[3], 1, Detect, [nc]]\n")

    train = Model.train
    short = {"epochs": 1, "time": None, "imgsz": 64, "plots": False}
    monkeypatch.setattr(
        Model, "train", lambda self, **given: train(self, **given | ({} if "resume" in given else short))
    )
    monkeypatch.setattr("ultralytics.cfg.SETTINGS", dict(settings, runs_dir=str(tmp_path / "runs")))
    monkeypatch.setattr("ultralytics.cfg.TESTS_RUNNING", False)
    monkeypatch.setattr("ultralytics_aero.benchmarking.measure.ROUNDS", 1)

    def interrupt(trainer):
        shutil.copy(trainer.last, "last.pt")
        raise KeyboardInterrupt

    def supply(command):
        """Make the checkpoints that a command takes for granted."""
        if "model=last.pt" in command:
            (model := YOLO("aero-n.yaml")).add_callback("on_model_save", interrupt)
            with pytest.raises(KeyboardInterrupt):
                train(model, data="hit-uav.yaml", **short | {"epochs": 2})
        if "pretrained=r18.pt" in command:
            YOLO("rtdetr-r18.yaml").save("r18.pt")
        if re.search(r"[=,]best\.pt", command) and not Path("best.pt").exists():
            shutil.copy(shipped.find("aero-n-hituav.pt"), "best.pt")

    return supply


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if any(steps(page))])
def test_a_pages_commands_run_in_order(name, desk, tmp_path, monkeypatch):
    for language, command in steps(PAGES[name]):
        desk(command)
        if language == "python":
            monkeypatch.setattr("ultralytics.engine.model.ARGV", ["python"])
            runpy.run_path(str(put(tmp_path / "program.py", command)))
            continue
        before = set(tmp_path.rglob("*"))
        program, *words = shlex.split(command, comments=True)
        monkeypatch.setattr("ultralytics.engine.model.ARGV", [program, *words])  # makes `yolo` save predictions
        if program == "yolo":
            entrypoint(" ".join([program, *words]))
        else:
            assert (program, cli.main(words)) == ("aero", 0), command
        assert "resume" in words or set(tmp_path.rglob("*")) > before, f"wrote nothing: {command}"


@pytest.mark.parametrize("name", PAGES)
def test_a_pages_links_and_scripts_exist(name):
    text = PAGES[name].read_text("utf-8")
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
        target = PAGES[name].parent / (file or name)
        assert target.is_file()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
    assert all((ROOT / script).is_file() for script in re.findall(r"tools/[\w.-]+\.(?:py|yaml)", text))

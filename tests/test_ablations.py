import ablations
import pytest
from ultralytics.cfg import get_cfg
from ultralytics.nn.tasks import yaml_model_load
from ultralytics.utils.checks import check_yaml


@pytest.mark.slow
@pytest.mark.parametrize("name", ablations.ABLATIONS["la-detr"])
def test_every_la_detr_ablation_has_the_papers_size(name):
    millions, gflops = ablations.ABLATIONS["la-detr"][name][2]
    parameters, counted = ablations.size(ablations.variant("la-detr", name))
    assert parameters / 1e6 == pytest.approx(millions, abs=0.06)
    assert counted == pytest.approx(gflops + 1.1, abs=0.4)  # the paper's counter leaves out attention products


@pytest.mark.slow
@pytest.mark.parametrize("paper", ["la-detr", "aerortd"])
def test_removing_every_block_gives_the_baseline(paper):
    baseline = yaml_model_load("rtdetr-r18.yaml") | {"nc": ablations.CLASSES[paper]}
    assert ablations.size(ablations.variant(paper, "baseline")) == pytest.approx(ablations.size(baseline))


@pytest.mark.slow
def test_ablations_are_handed_to_the_benchmark(monkeypatch):
    calls = []
    monkeypatch.setattr("ultralytics_aero.cli.main", calls.append)
    ablations.main(["paper=aerortd", "data=aftd.yaml", "epochs=3"])
    verb, *words = calls[0]
    given = dict(word.split("=") for word in words)
    assert (verb, given["data"], given["epochs"]) == ("benchmark", "aftd.yaml", "3")
    ours = {"PCE", "MSCSA", "AGU", "CSDA"}
    configs = map(yaml_model_load, given["models"].split(","))
    assert [ours & {row[2] for row in c["backbone"] + c["head"]} for c in configs] == [
        set(),
        {"PCE"},
        {"PCE", "MSCSA"},
        ours,
    ]


@pytest.mark.parametrize(("name", "epochs"), [("la-detr-paper.yaml", 200), ("aerortd-paper.yaml", 300)])
def test_the_papers_settings_are_found_by_name_and_suit_any_model(name, epochs):
    assert get_cfg(overrides=check_yaml(name)).epochs == epochs

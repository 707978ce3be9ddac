"""Derive the papers' ablations from the base YAMLs, write their sizes as CSV, and optionally benchmark them.

    python tools/ablations.py paper=la-detr
    python tools/ablations.py paper=aerortd data=visdrone.yaml epochs=300 cfg=aerortd-paper.yaml

`csv=` names the file. Other arguments go to `aero benchmark`. The models end in Ultralytics' head, as in the papers;
`head=AeroDecoder` gives ours.
"""

import sys
from pathlib import Path
from typing import Any

import yaml
from figures import save
from ultralytics.nn.tasks import RTDETRDetectionModel, yaml_model_load
from ultralytics.utils.torch_utils import get_flops, get_num_params

from ultralytics_aero import cli

# Each ablation has the blocks that it keeps, its PConv ratio, and the paper's millions of parameters and GFLOPs.
ABLATIONS: dict[str, dict[str, tuple[str, float, tuple[float, float] | None]]] = {
    "la-detr": {
        "baseline": ("", 1 / 4, (19.9, 57.0)),
        "pcse": ("PCSE", 1 / 4, (14.1, 42.9)),
        "chmfa": ("CHMFA", 1 / 4, (19.9, 58.5)),
        "scfr": ("SCFR", 1 / 4, (20.0, 58.1)),
        "pcse+chmfa": ("PCSE CHMFA", 1 / 4, (14.1, 44.4)),
        "pcse+scfr": ("PCSE SCFR", 1 / 4, (14.2, 44.0)),
        "pcse+chmfa+scfr": ("PCSE CHMFA SCFR", 1 / 4, (14.2, 45.5)),
        "pconv-1-in-2": ("PCSE", 1 / 2, (15.3, 45.7)),  # 1 in 4 is "pcse"
        "pconv-1-in-6": ("PCSE", 1 / 6, (13.9, 42.3)),
        "pconv-1-in-8": ("PCSE", 1 / 8, (13.8, 42.2)),
    },
    "aerortd": {
        "baseline": ("", 1 / 4, None),
        "a": ("PCE", 1 / 4, None),
        "a+b": ("PCE MSCSA", 1 / 4, None),
        "a+b+c": ("PCE MSCSA AGU CSDA", 1 / 4, (15.8, 50.9)),
    },
}
CLASSES = {"la-detr": 10, "aerortd": 3}  # VisDrone and AFTD
# What the baseline has in each block's place. None keeps the row's arguments.
BASELINE = {
    "PCSE": ("BasicBlock", None),
    "PCE": ("BasicBlock", None),
    "MSCSA": ("AIFI", None),
    "CHMFA": ("nn.MaxPool2d", [3, 2, 1]),
    "AGU": ("nn.Upsample", [None, 2, "nearest"]),
    "CSDA": ("nn.Identity", []),
    "SCFR": ("nn.Identity", []),
}


def variant(paper: str, name: str, head: str = "RTDETRDecoder") -> dict[str, Any]:
    """Return one ablation's model. Removed blocks leave an identity, so that no row changes its number."""
    kept, ratio, _ = ABLATIONS[paper][name]
    base = yaml_model_load(f"{paper}.yaml")
    rows = base["backbone"] + base["head"]
    for i, row in enumerate(rows):
        if row[2] in BASELINE and row[2] not in kept.split():
            if row[2] == "SCFR":
                rows[i + 1][0].remove(-1)  # the concatenation that follows no longer takes it
            block, args = BASELINE[row[2]]
            row[2:] = block, row[3] if args is None else list(args)
        elif row[2] == "PCSE":
            row[3] = [*row[3], *[1, False][len(row[3]) - 1 :], ratio]
    rows[-1][2] = head
    return {"nc": CLASSES[paper], "backbone": base["backbone"], "head": base["head"]}


def size(config: dict[str, Any]) -> tuple[int, float]:
    """Return the parameters and the GFLOPs at 640×640, with batch norms folded."""
    model = RTDETRDetectionModel(config, verbose=False).eval().fuse(verbose=False)
    return get_num_params(model), get_flops(model, 640)


def main(words: list[str]) -> int:
    given = dict(word.partition("=")[::2] for word in words)
    paper, head = given.pop("paper", ""), given.pop("head", "RTDETRDecoder")
    if paper not in ABLATIONS:
        sys.exit(__doc__)
    sizes = []
    for name, (*_, published) in ABLATIONS[paper].items():
        parameters, gflops = size(variant(paper, name, head))
        millions, their_gflops = published or ("-", "-")
        ours = {"Blocks": name, "Parameters, M": f"{parameters / 1e6:.2f}", "GFLOPs": gflops}
        sizes.append(ours | {"Paper's parameters": millions, "Paper's GFLOPs": their_gflops})
    save(given.pop("csv", f"runs/sizes-{paper}.csv"), sizes)
    if not given:
        return 0
    folder = Path(given.setdefault("out", f"runs/ablations-{paper}"), "models")
    folder.mkdir(parents=True, exist_ok=True)
    for name in ABLATIONS[paper]:
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(variant(paper, name, head), default_flow_style=None))
    given["models"] = ",".join(str(folder / f"{name}.yaml") for name in ABLATIONS[paper])
    return cli.main(["benchmark", *(f"{key}={value}" for key, value in given.items())])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

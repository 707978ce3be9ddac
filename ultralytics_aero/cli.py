"""The `aero` command: parse `key=value` arguments, call the function of the same name, and report mistakes."""

import inspect
import io
import sys
from collections.abc import Callable
from types import NoneType, UnionType
from typing import Any, get_args, get_origin

import ultralytics_aero

from .errors import AeroError, one_line

# Each verb has a public function, which is imported only when it is used, and an example.
VERBS = {
    "demo": ("demo", "[out=DIR]", "Train, validate and predict on generated scenes."),
    "check": ("check", "[device=DEVICE]", "Prove that this installation predicts, trains and exports."),
    "survey": ("survey", "model=PT source=PATH out=DIR [conf=0.4] [dem=FILE]", "Map a flight, one record per object."),
    "convert": ("convert", "source=DIR out=DIR", "Convert labelled images from any common labelling tool."),
    "eval": ("evaluate", "results=PATH data=PATH [protocol=coco|visdrone] [json=FILE]", "Score saved detections."),
    "benchmark": ("benchmark", "models=A,B data=YAML [epochs=N | time=HOURS]", "Compare models on equal terms."),
    "prune": ("prune", "model=PT [data=YAML] [speedup=1.1] [scope=medium+large] [out=PT]", "Make a model smaller."),
    "import": ("import_weights", "source=HUB_ID_OR_DIR out=PT", "Make published RT-DETR-R18 weights a checkpoint."),
}
HELP = {"-h", "--help", "help"}


def main(argv: list[str] | None = None) -> int:
    """Run one command and return its exit status."""
    verb, *words = (sys.argv[1:] if argv is None else argv) or ["help"]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # class names need not fit the terminal's encoding
    try:
        if verb in HELP:
            print("\n".join(f"aero {name} {example}\n    {about}" for name, (_, example, about) in VERBS.items()))
            print("\n`aero VERB --help` lists a verb's arguments. Train, validate, predict and export with `yolo`.")
        elif verb in {"--version", "version"}:
            print(ultralytics_aero.__version__)
        elif verb not in VERBS:
            raise AeroError(f"unknown command {verb!r}. The commands are {', '.join(VERBS)}")
        else:
            ultralytics_aero.register()
            name, example, _ = VERBS[verb]
            function = getattr(ultralytics_aero, name)
            if HELP & set(words):
                print(f"aero {verb} {example}\n\n{inspect.getdoc(function)}")
            else:
                function(**parse(function, words))
    except (AeroError, OSError) as error:
        print(f"aero: {one_line(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("aero: interrupted", file=sys.stderr)
        return 130
    return 0


def parse(function: Callable[..., Any], words: list[str]) -> dict[str, Any]:
    """Read `key=value` words as a function's arguments, by its type annotations."""
    parameters = inspect.signature(function).parameters
    given = {}
    for word in words:
        key, _, text = word.removeprefix("--").partition("=")
        if key not in parameters:
            raise AeroError(f"unknown argument {key!r}. The arguments are {', '.join(parameters)}")
        if not text:
            raise AeroError(f"{key} needs a value, as in {key}=...")
        try:
            given[key] = _value(text, parameters[key].annotation)
        except (ValueError, KeyError) as error:
            raise AeroError(f"{word}: not a value that {key} can take") from error
    if missing := [key for key, p in parameters.items() if p.default is p.empty and key not in given]:
        raise AeroError(f"missing {' and '.join(f'{key}=' for key in missing)}")
    return given


def _value(text: str, kind: Any) -> Any:
    if isinstance(kind, UnionType):
        kind = next(option for option in get_args(kind) if option is not NoneType)
    if get_origin(kind):  # a sequence
        return [_value(item.strip(), get_args(kind)[0]) for item in text.strip("[]").split(",") if item.strip()]
    return {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)

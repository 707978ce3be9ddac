"""What the name of a folder or label file says: a split, the kind of its content, or a flight."""

import re
from collections.abc import Iterable
from functools import lru_cache

SPLITS = ("train", "val", "test")
SPLIT_WORDS = {"training": "train", "valid": "val", "validation": "val", "testing": "test"} | {s: s for s in SPLITS}

# Words that say what a folder holds, or which tool wrote it, and not where it was flown.
_CONTENT = re.compile(
    r"jpegimages|imagesets|images?|imgs?|labeltxt|labels?|annotations?|instances|sequences|"
    r"(?<![a-z])(anns?|annos?|xmls?|jsons?|txts?|coco|voc|yolo|obj|data|dataset|default|sets?)(?![a-z])"
)
_WORDS = "|".join(sorted(SPLIT_WORDS, key=len, reverse=True))
_SPLIT = re.compile(rf"(?:visdrone\d*_(?:det|mot|vid)_)?({_WORDS})(?:set|data|20\d\d|_dev|_challenge)?")


@lru_cache(4096)
def bare(name: str) -> str:
    """Return what is left of a name to tell a flight or split by: `north` of `North_images`, nothing of `labels`."""
    return "_".join(re.findall(r"[^\W_]+", _CONTENT.sub("_", name.lower())))


def split_named(name: str, siblings: Iterable[str] = ()) -> str | None:
    """Return the split that a name declares.

    `valid`, `instances_val2017` and `VisDrone2019-DET-test-dev` do so alone. With other words, as in `cars_test`, it
    takes a sibling that differs in the split, such as `cars_train`. So `2026-05-02_test_flight` declares none.
    """
    if match := _SPLIT.fullmatch(bare(name)):
        return SPLIT_WORDS[match[1]]
    split, rest = _parted(name)
    paired = split and any(other and other != split and same == rest for other, same in map(_parted, siblings))
    return split if paired else None


@lru_cache(4096)
def _parted(name: str) -> tuple[str | None, list[str]]:
    words = re.findall(r"[^\W\d_]+", bare(name))
    splits = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None, [word for word in words if word not in SPLIT_WORDS]


def natural(text: object) -> list[tuple[str, int]]:
    """Return a key that sorts `frame_9` before `frame_10`."""
    return [(word, int(digits or -1)) for word, digits in re.findall(r"(\D*)(\d*)", str(text))]

"""DOTA: one text file per image, whose rows are four corners in pixels, a class name and a mark of difficulty."""

from pathlib import Path

from ..errors import AeroError
from ..images.files import image_size
from .frames import Frame, Labels, enclosing, table
from .text import is_number, numbers, rows


def read(pairs: dict[Path, Path]) -> Labels:
    """Read label files with their images. Classes are numbered in alphabetical order, and difficult objects kept."""
    labels = Labels("DOTA", [], [])
    for file, image in pairs.items():
        boxes = []
        for where, fields in rows(file):
            words = fields[8:-1] if is_number(fields[-1]) else fields[8:]
            if not words:
                raise AeroError(f"{where}: expected 8 coordinates and a class name")
            boxes.append([labels.number(" ".join(words)), *enclosing(numbers(fields[:8], where), where)])
        labels.frames.append(Frame(image, image_size(image), table(boxes), label_file=file))
    labels.sort_names()
    return labels

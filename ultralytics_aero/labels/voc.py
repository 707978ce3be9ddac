"""Pascal VOC: one XML file per image."""

from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

from ..errors import AeroError
from ..images.files import image_size
from .frames import Frame, Labels, fit_to_image, numbers, table
from .tree import Tree


def read(tree: Tree, names: list[str] | None) -> Labels | None:
    """Read a tree of VOC files, or return None if it has none. Classes are numbered in alphabetical order.

    Objects marked `difficult` are kept as labels: in drone imagery they are the tiny ones.
    """
    roots = {path: root for path in tree.with_suffix("xml") if (root := _parse(path)).tag == "annotation"}
    if not roots:
        return None
    found = sorted({_name(entry) for root in roots.values() for entry in root.findall("object")})

    frames = []
    for path, root in roots.items():
        # The file's own name comes first: renaming a pair of files leaves <filename> behind.
        image = tree.find_image(path.name, path) or tree.find_image(root.findtext("filename", "").strip(), path)
        if not image:
            raise AeroError(f"{path}: its image is not in {tree.root}")
        rows = []
        for number, entry in enumerate(root.findall("object"), 1):
            where = f"{path}: object {number}"
            if not _name(entry):
                raise AeroError(f"{where} has no <name>")
            x1, y1, x2, y2 = numbers([entry.findtext(f"bndbox/{k}") for k in ("xmin", "ymin", "xmax", "ymax")], where)
            rows.append([found.index(_name(entry)), min(x1, x2), min(y1, y2), max(x1, x2), max(y1, y2)])
        split = tree.listed_split(image) or tree.split_of(path) or tree.split_of(image)
        stated = numbers([root.findtext(f"size/{k}", "").strip() or 0 for k in ("width", "height")], f"{path}: <size>")
        frames.append(fit_to_image(Frame(image, image_size(image), table(rows), split=split), stated, str(path)))
    notes = Counter({"images without a label file, left out": len(set(tree.images) - {f.image for f in frames})})
    return Labels("Pascal VOC", found, frames, notes)


def _parse(path: Path) -> ElementTree.Element:
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise AeroError(f"{path}:{error.position[0]}: not valid XML ({error})") from error
    except (ValueError, LookupError) as error:  # an encoding that the parser does not have
        raise AeroError(f"{path}: not valid XML ({error})") from error


def _name(entry: ElementTree.Element) -> str:
    return entry.findtext("name", "").strip()

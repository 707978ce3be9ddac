"""The survey as CSV, GeoJSON and KML. Names of files and classes stay text in each."""

import csv
import html
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import shapely
from shapely.geometry.polygon import orient

from . import geodesy
from .sources import Source

OBJECTS = "id", "class", "score", "latitude", "longitude", "error_m", "sightings", "file", "first_s", "last_s", "reason"
SIGHTINGS = "id", "file", "frame", "x1", "y1", "x2", "y2", "score", "class", "latitude", "longitude", "error_m"
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
UNPRINTABLE = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")  # XML cannot hold these
KML_TYPES = {int: "int", float: "double", str: "string"}


def printable(text: str) -> str:
    """Return text that every format can hold."""
    return UNPRINTABLE.sub("\ufffd", text)


def cell(value: Any) -> Any:
    """Return a value that a spreadsheet will not run as a formula."""
    return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value


def write_csv(path: Path, columns: Sequence[str], lines: Iterable[Iterable[Any]], plain: bool) -> None:
    """Write UTF-8. Unless the text is `plain` ASCII it starts with the mark that Excel needs to see that."""
    with path.open("w", encoding="utf-8" if plain else "utf-8-sig", newline="") as file:
        (writer := csv.writer(file)).writerow(columns)
        writer.writerows(lines)


def sightings(sources: list[Source], names: dict[int, str]) -> Iterator[list[Any]]:
    """Yield the lines of `sightings.csv`."""
    classes = {number: cell(name) for number, name in names.items()}
    for source in sources:
        file, boxes = cell(source.name), source.boxes.astype(float)
        frames = source.parts.tolist() if source.seconds is not None else [None] * len(boxes)
        found = np.column_stack([boxes[:, :4].round(1), boxes[:, 4:].round(4)]).tolist()
        places = np.column_stack([source.places.positions.round(7), source.places.errors.round(1)]).tolist()
        for number, frame, box, place in zip(source.objects.tolist(), frames, found, places, strict=True):
            place = place if place[2] == place[2] else [None] * 3
            yield [number, file, frame, *box[:5], classes[int(box[5])], *place]


def write_geojson(path: Path, features: Iterable[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    """Write pairs of geometry and properties."""
    listed = [{"type": "Feature", "geometry": geometry, "properties": facts} for geometry, facts in features]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": listed}, ensure_ascii=False), "utf-8")


def point(fields: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Point", "coordinates": [fields["longitude"], fields["latitude"]]}


def covered(sources: list[Source]) -> list[shapely.Polygon]:
    """Return the pieces of ground that were seen, with holes where there are gaps."""
    pieces = shapely.get_parts(shapely.union_all([shape for source in sources for shape in source.covered], 1e-7))
    return [orient(piece) for piece in pieces if isinstance(piece, shapely.Polygon) and not piece.is_empty]


def area(piece: shapely.Polygon) -> int:
    """Return square metres."""
    return round(geodesy.EARTH.geometry_area_perimeter(piece)[0])


def write_kml(path: Path, located: list[dict[str, Any]]) -> None:
    """Write a placemark for each record, with its fields both as data and in the balloon."""

    def add(parent: Element, tag: str, text: Any = None, **attributes: str) -> Element:
        child = SubElement(parent, tag, attributes)
        child.text = None if text is None else str(text)
        return child

    root = Element("kml", xmlns="http://www.opengis.net/kml/2.2")
    document = add(root, "Document")
    add(document, "name", "objects")
    # Google Earth reads a balloon as HTML. This one shows only the description, which is escaped for that.
    add(add(add(document, "Style", id="object"), "BalloonStyle"), "text", "$[description]")
    schema = add(document, "Schema", name="objects", id="fields")
    for name, kind in {name: type(v) for fields in located for name, v in fields.items() if v is not None}.items():
        add(schema, "SimpleField", name=name, type=KML_TYPES[kind])
    for fields in located:
        known = {name: value for name, value in fields.items() if value not in (None, "")}
        mark = add(document, "Placemark")
        add(mark, "name", f"{fields['class']} {fields['id']}")
        add(mark, "description", "<br/>".join(html.escape(f"{name}: {value}") for name, value in known.items()))
        add(mark, "styleUrl", "#object")
        data = add(add(mark, "ExtendedData"), "SchemaData", schemaUrl="#fields")
        for name, value in known.items():
            add(data, "SimpleData", value, name=name)
        add(add(mark, "Point"), "coordinates", f"{fields['longitude']:.7f},{fields['latitude']:.7f}")
    ElementTree(root).write(path, "utf-8", xml_declaration=True)

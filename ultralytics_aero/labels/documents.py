"""JSON, XML and YAML files. Only those that show a sign of holding labels are parsed, so a flight log does no harm."""

import json
import re
from pathlib import Path
from typing import Any

import yaml
from lxml import etree

from ..errors import AeroError
from .text import read_text

SIGNS = {
    "json": rb'"(images|shapes|annotations?)"\s*:\s*\[\s*([{\]\[]|$)',
    "xml": rb"<annotations?[\s>/]",
    "yaml": rb"(^|\W)(names|train|val)\W?\s*:",
}


def has_sign(path: Path, kind: str) -> bool:
    """Say whether a file may hold labels, or a dataset's settings."""
    return bool(re.search(SIGNS[kind], path.read_bytes().replace(b"\0", b"")))  # UTF-16 too


def load_json(path: Path) -> Any:
    """Parse a JSON file."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise AeroError(f"{path}:{error.lineno}: not valid JSON ({error.msg}, column {error.colno})") from error


def load_xml(path: Path) -> Any:
    """Parse an XML file in the encoding that it declares, and return its root, without namespaces."""
    parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True, huge_tree=False)
    try:
        root = etree.fromstring(path.read_bytes().lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise AeroError(f"{path}:{error.lineno}: not valid XML ({error.msg})") from error
    for element in root.iter("{*}*") if root.tag.startswith("{") else ():
        element.tag = etree.QName(element).localname
    return root


def load_yaml(path: Path) -> Any:
    """Parse a YAML file with every value as text, so that a class called "no" stays one."""
    try:
        return yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise AeroError(f"{path}: not valid YAML ({' '.join(str(error).split())})") from error

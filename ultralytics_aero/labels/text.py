"""Text, numbers and tables as people, their tools and their spreadsheets save them."""

import csv
import json
import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..errors import AeroError

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE)
_GROUPED = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or a number with three decimals
_GROUPED_PLAINLY = re.compile(r"(-?[1-9]\d{0,2}([ ,.])\d{3})((?!\2)[.,]\d+|(?<= \d{3}))")  # 1,234.5 or 1 234
_COMMENT = re.compile(r"\s*#(?![A-Z]+/?0?[!?]|N/A|#+[,;\t])")  # and not a spreadsheet's error
_PLAIN = re.compile(r"[-\d.e \n]*|[-\d.e,\n]*")
_TYPOGRAPHY = str.maketrans({"\u2212": "-", "\ufeff": None, "\u200b": None, "\x1a": None})


def read_text(path: Path) -> str:
    """Return the text of a UTF-8 or UTF-16 file."""
    data = path.read_bytes()
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        raise AeroError(f"{path}: not UTF-8 text ({error.reason} at byte {error.start}). Save it as UTF-8") from error


def lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield `file:line` and the text of each line that has any."""
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if line := line.strip():
            yield f"{path}:{number}", line


def is_number(text: str) -> bool:
    """Say whether a field is a number, with a decimal point or comma."""
    return bool(_NUMBER.fullmatch(text))


def numbers(values: Sequence[Any], where: str) -> list[float]:
    """Read finite numbers."""
    try:
        try:
            result = [float(value) for value in values]
        except ValueError:
            _refuse_grouping([(where, [str(value).strip() for value in values])], ",")
            result = [float(str(value).translate(_TYPOGRAPHY).replace(",", ".")) for value in values]
        if all(map(math.isfinite, result)):
            return result
    except (TypeError, ValueError):
        pass
    raise AeroError(f"{where}: expected numbers, found {str(values)[:80]}")


def rows(path: Path, columns: Sequence[str] = ()) -> list[tuple[str, list[str]]]:
    """Return `file:line` and the fields of each row, with decimal points, and without titles, comments or header.

    Args:
        path: a table whose fields are parted by spaces, tabs, commas or semicolons.
        columns: a pattern for the name of each column that is wanted. A header that names them all decides their
            order, and its other columns are dropped.
    """
    text = read_text(path).replace("\r\n", "\n")
    if _PLAIN.fullmatch(text):  # as programs write them
        numbered = enumerate(text.split("\n"), 1)
        mark = "," if "," in text else None
        return [(f"{path}:{n}", line.rstrip(",").split(mark)) for n, line in numbered if line.strip(", ")]

    found: list[tuple[str, list[str]]] = []
    headings: list[tuple[str, list[str]]] = []
    for number, line in enumerate(unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY).splitlines(), 1):
        comment = _COMMENT.match(line)
        fields = [_ungrouped(field) for field in _fields(line[comment.end() :] if comment else line)]
        count = sum(map(is_number, fields))
        heading = count < min(4, len(fields)) and not is_number(fields[0])
        if heading and not found:
            headings.append((f"{path}:{number}", fields))
        elif fields and not comment and not (heading and any(fields == names for _, names in headings)):
            found.append((f"{path}:{number}", fields))
    _refuse_grouping(found, ",.")
    found = [(where, [f.replace(",", ".") if is_number(f) else f for f in fields]) for where, fields in found]
    if columns and headings and (order := _order(headings, columns, found)):
        return [(where, [fields[i] if i < len(fields) else "" for i in order]) for where, fields in found]
    return found


def _fields(line: str) -> list[str]:
    words = line.split()
    spaced = len(words) > 3 and not any(word[0] == "," or word[-1] == "," for word in words[:-1])
    if ";" in line:
        mark = ";"
    elif "," in line and not (spaced and words[0].count(",") < 2):  # between spaces, commas are decimal
        mark = ","
    elif "\t" in line.strip() and not any(is_number(cell.split()[0]) for cell in line.split("\t") if cell.split()[1:]):
        mark = "\t"
    else:
        return [word.strip("\"'") for word in words]
    fields = [field.strip().strip("'") for field in next(csv.reader([line], delimiter=mark, skipinitialspace=True))]
    while fields and not fields[-1]:
        fields.pop()
    return _fields(fields[0]) if len(fields) == 1 else fields  # a spreadsheet may hold a whole row in one cell


def _ungrouped(field: str) -> str:
    match = _GROUPED_PLAINLY.fullmatch(field)
    return match[1].replace(match[2], "") + match[3] if match else field


def _refuse_grouping(found: list[tuple[str, list[str]]], marks: str) -> None:
    for mark in marks:
        marked = [(where, field) for where, fields in found for field in fields if mark in field and is_number(field)]
        if marked and all(_GROUPED.fullmatch(field) for _, field in marked):
            where, field = marked[0]
            raise AeroError(f"{where}: {field} may have a thousands separator. Save the file without those")


def _order(
    headings: list[tuple[str, list[str]]], columns: Sequence[str], found: list[tuple[str, list[str]]]
) -> list[int] | None:
    """Return where the wanted columns are, or None to take them as they come."""
    for where, fields in reversed(headings):
        names = [re.sub(r"\(.*|\[.*|[\W_]", "", field.lower()) for field in fields]
        places = [[i for i, name in enumerate(names) if re.fullmatch(column, name)] for column in columns]
        if all(places):
            return [place[0] for place in places]
        moved = any(place and i not in place for i, place in enumerate(places))
        corners = any(re.fullmatch("[xy]max|[xy]2|right|bottom|xbr", name) for name in names)
        if found and len(names) == len(found[0][1]) and (moved or corners):
            wanted = ", ".join(column.partition("|")[0] for column in columns)
            raise AeroError(f"{where}: expected the columns {wanted}, found {', '.join(fields)}")
    if not found and len(headings[-1][1]) < len(columns):
        raise AeroError(f"{headings[-1][0]}: expected numbers, found {' '.join(headings[-1][1])[:80]}")
    return None

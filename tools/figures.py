"""Make the manual's tables from the CSV files in `docs/figures`, which the other scripts write.

    python tools/figures.py

A page gets the table of `NAME.csv` between the lines `<!-- figures: NAME -->` and `<!-- end -->`.
"""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


class Entry(NamedTuple):
    """One line of a table, given as `MODEL key=value ...` or as `LABEL: MODEL key=value ...`."""

    label: str
    model: str
    arguments: dict[str, Any]

    @classmethod
    def of(cls, text: str) -> "Entry":
        from ultralytics.cfg import parse_key_value_pair

        label, _, command = text.rpartition(": ")
        model, *words = command.split()
        return cls(label or f"`{command}`", model, dict(map(parse_key_value_pair, words)))


def markdown(lines: Iterable[Sequence[Any]]) -> str:
    heading, *body = lines
    return "".join(f"| {' | '.join(map(str, line))} |\n" for line in (heading, ["---"] * len(heading), *body))


def save(out: str | Path, records: Iterable[dict[str, Any]]) -> None:
    """Write records as CSV, and print them."""
    records = list(records)
    lines = [list(records[0]), *([f"{v:.1f}" if isinstance(v, float) else v for v in r.values()] for r in records)]
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    with Path(out).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(lines)
    print(markdown(lines))


def table(file: Path) -> str:
    return markdown(csv.reader(file.read_text("utf-8").splitlines()))


def filled(page: Path) -> str:
    """Return a page's text with its tables up to date."""
    return re.sub(
        r"(?s)(<!-- figures: ([\w-]+) -->\n).*?(<!-- end -->)",
        lambda found: f"{found[1]}{table(ROOT / f'docs/figures/{found[2]}.csv')}{found[3]}",
        page.read_text("utf-8"),
    )


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(filled(page), "utf-8")

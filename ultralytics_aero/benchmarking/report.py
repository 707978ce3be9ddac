"""The benchmark's report: one HTML file that needs no other, and no script."""

from base64 import b64decode, b64encode
from html import escape
from statistics import fmean

from ..labels.frames import table as matrix
from . import figures, table
from .measure import pictured
from .plan import Terms
from .table import Row

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 1400px; margin: 2rem auto; padding: 0 1rem }
h1, h2 { font-weight: 600 } h2 { margin-top: 2.5rem } h3 { font-size: 1rem; font-weight: 500; margin-bottom: .4rem }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .35rem .55rem; text-align: right; border-bottom: 1px solid #d9dee5 } th { vertical-align: bottom }
td { white-space: nowrap } :is(th, td):first-child { text-align: left }
td:first-child { white-space: normal; overflow-wrap: anywhere; min-width: 9rem }
ul, figcaption { color: #55606e; font-size: .9rem; overflow-wrap: anywhere }
.grid { display: grid; gap: 1rem; grid-template-columns: repeat(auto-fit, minmax(min(400px, 100%), 1fr)) }
figure { margin: 0; max-width: 800px } img { width: 100% }
.key { display: inline-block; width: .9em; height: .9em; margin: 0 .3em -.1em .8em }
"""


def _table(cells: list[list[str]]) -> str:
    rows = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in line)
        for tag, line in zip(["th", *["td"] * (len(cells) - 1)], cells, strict=True)
    )
    return f'<div class="scroll"><table>{"".join(f"<tr>{row}</tr>" for row in rows)}</table></div>'


def _figure(image: bytes, kind: str, caption: str) -> str:
    source = f"data:image/{kind};base64,{b64encode(image).decode()}"
    return f'<figure><img src="{source}" alt="{escape(caption)}"><figcaption>{escape(caption)}</figcaption></figure>'


def _grid(items: list[str]) -> str:
    return f'<div class="grid">{"".join(items)}</div>'


def _classes(rows: list[Row]) -> str:
    def cell(row: Row, name: str) -> str:
        found = [run["scores"]["coco"]["classes"][name] for run in row.runs]
        return " / ".join(f"{fmean(c[k] for c in found):.1f}" for k in ("AP50", "AP")) if found[0]["labels"] else "-"

    cells = [
        [
            name + ("" if c["trusted"] else " (too few labels to trust)"),
            str(c["labels"]),
            *(cell(row, name) for row in rows),
        ]
        for name, c in rows[0].runs[0]["scores"]["coco"]["classes"].items()
    ]
    return "<h2>AP50 / AP by class, COCO protocol</h2>" + _table(
        [["Class", "Labels", *figures.short_names(rows)], *cells]
    )


def _pictures(rows: list[Row], terms: Terms) -> str:
    key = "".join(f'<span class="key" style="background:{c}"></span>{kind}' for kind, c in figures.COLOURS.items())
    parts = [f"<h2>Side by side</h2><p>At IoU 0.5 and each model's best-F1 confidence.{key}</p>"]
    for position, index in enumerate(pictured(terms)):
        frame, drawn, heat = terms.labels.frames[index], [], []
        for row, name in zip(rows, figures.short_names(rows), strict=True):
            jpeg, counts = figures.picture(frame, matrix(row.runs[0]["pictured"][position], 6))
            drawn.append(_figure(jpeg, "jpeg", f"{name}: " + ", ".join(f"{n} {kind}" for kind, n in counts.items())))
            if heatmap := row.runs[0]["heatmaps"][position]:
                heat.append(_figure(b64decode(heatmap), "jpeg", f"{name}: heatmap of its strongest boxes"))
        parts.append(f"<h3>{escape(frame.image.name)}</h3>{_grid(drawn)}{_grid(heat)}")
    return "".join(parts)


def write(rows: list[Row], terms: Terms) -> None:
    """Write `report.html`."""
    title = escape(f"Benchmark on {terms.data}")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title><style>{STYLE}</style><h1>{title}</h1>",
        _table(table.cells(rows)),
        f"<ul>{''.join(f'<li>{escape(sentence)}</li>' for sentence in table.method(rows, terms))}</ul>",
    ]
    if scored := [row for row in rows if row.runs]:
        charts = [_figure(figures.trade_off(scored), "png", "Accuracy against latency. Up and left is better.")]
        if any(run["curve"] for row in scored for run in row.runs):
            charts.append(_figure(figures.curves(scored), "png", "Training curves, one line per seed."))
        parts += [_grid(charts), _classes(scored), _pictures(scored, terms)]
    (terms.out / "report.html").write_text("\n".join(parts) + "\n</html>\n", "utf-8")

"""A protocol's figures, and how they are shown."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

FEWEST_LABELS = 50  # with fewer, one object moves a class's AP by more than two points


@dataclass
class ClassScore:
    """One class's figures, in percent. None where it has no labels."""

    labels: int
    AP: float | None
    AP50: float | None

    @property
    def trusted(self) -> bool:
        return self.labels >= FEWEST_LABELS


@dataclass
class Score:
    """Figures in percent, with everything that is needed to quote them. A figure that no label supports is None."""

    protocol: str
    description: str
    data: str
    split: str
    images: int
    figures: dict[str, float | None]
    classes: dict[str, ClassScore]
    notes: dict[str, int] = field(default_factory=dict)

    def __getitem__(self, name: str) -> float | None:
        return (self.figures | self.main_classes)[name]

    @property
    def main_classes(self) -> dict[str, float | None]:
        """The means over the classes that have enough labels to trust."""
        trusted = [c for c in self.classes.values() if c.trusted]
        return {
            f"main_{k}": float(np.mean([getattr(c, k) for c in trusted])) if trusted else None for k in ("AP", "AP50")
        }

    def as_dict(self) -> dict[str, Any]:
        """Return what `json=` writes."""
        about = {key: getattr(self, key) for key in ("protocol", "description", "data", "split", "images")}
        classes = {name: {**vars(c), "trusted": c.trusted} for name, c in self.classes.items()}
        return {**about, **self.figures, **self.main_classes, "classes": classes, "notes": self.notes}

    def __str__(self) -> str:
        def shown(value: float | None) -> str:
            return "-" if value is None else f"{value:.2f}"

        width = max(map(len, [*self.classes, "main classes"])) + 2
        row = f"  {{:<{width}}}{{:>8}}{{:>8}}{{:>8}}{{}}".format
        text = [
            f"{self.description}; {self.data}, {self.split} split, {self.images} images",
            "  " + "  ".join(f"{name} {shown(value)}" for name, value in self.figures.items()),
            row("class", "labels", "AP", "AP50", ""),
        ]
        for name, c in self.classes.items():
            text.append(
                row(name, c.labels, shown(c.AP), shown(c.AP50), "" if c.trusted else "  too few labels to trust")
            )
        if len({c.trusted for c in self.classes.values()}) == 2:
            labels = sum(c.labels for c in self.classes.values() if c.trusted)
            text.append(row("main classes", labels, *map(shown, self.main_classes.values()), ""))
        return "\n".join(text + [f"  {note}: {count}" for note, count in self.notes.items() if count])

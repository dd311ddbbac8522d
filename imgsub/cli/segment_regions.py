"""What the labels of one segmentation mean, and how they are written and reported."""

import colorsys
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from imgsub.cli.segment_object import Pen, Roles
from imgsub.files import Picture
from imgsub.files.derived import label_picture
from imgsub.files.hues import Colour, hex_of, name_of

_GOLDEN_TURN = 0.381966


@dataclass(frozen=True)
class Regions:
    """The pipeline's labels. Unless they are classes, 1 is the object."""

    #: For each label that makes a label image, the number and colour written. Empty for a mask.
    written: dict[int, tuple[int, Colour]]
    background: int = 0
    roles: Roles | None = None
    kind: str = ""

    @classmethod
    def of_object(cls) -> Self:
        return cls({})

    @classmethod
    def of_classes(cls, count: int) -> Self:
        greys = (round(255 * label / (count - 1)) for label in range(count))
        return cls({label: (label, (grey, grey, grey)) for label, grey in enumerate(greys)})

    @classmethod
    def of_strokes(cls, roles: Roles, kind: str) -> Self:
        pens = _by_label(roles) if len(roles.others) > 1 else {}
        distinct = len({pen.colour for pen in pens.values()}) == len(pens)
        written = {
            label: (pen.number, pen.colour if distinct and pen.colour else _tint(label))
            for label, pen in pens.items()
        }
        return cls(written, 2 if roles.others else 0, roles, kind)

    def picture(self, labels: NDArray[np.uint8], source: Picture) -> Picture:
        """A mask of 0 and 255, or a label image."""
        if not self.written:
            return label_picture((labels == 1) * np.uint8(255), source)
        colours = dict(self.written.values())
        numbers = np.zeros(256, np.min_scalar_type(max(colours)))
        numbers[list(self.written)] = list(colours)
        return label_picture(numbers[labels], source, colours)

    def tints(self) -> dict[int, Colour]:
        """The overlay colour of each label: its strokes', unless that is black."""
        pens = _by_label(self.roles) if self.roles else {}
        own = {n: m.colour for n, m in pens.items() if m.colour and name_of(m.colour) != "black"}
        labels = self.written or (1, 2)
        return {n: own.get(n, _tint(n)) for n in labels}

    def report(self, labels: NDArray[np.uint8]) -> tuple[str, dict[str, Any], list[str]]:
        """The summary, the fields for --json, and the warnings."""
        counts = sum(np.bincount(plane.ravel(), minlength=256) for plane in labels)
        shares: list[float] = (np.asarray(counts) / labels.size).tolist()
        if self.written and not self.roles:
            shares = shares[: len(self.written)]
            listed = ", ".join(f"{share:.1%}" for share in shares)
            empty = [f"{shares.count(0)} of the classes came out empty"] if 0 in shares else []
            return f"{len(shares)} classes, dark to bright: {listed}", {"classes": shares}, empty
        summary, details = f"object {shares[1]:.1%} of the picture", {"object_share": shares[1]}
        warnings = []
        if not shares[1]:
            warnings.append("the object came out empty; mark it with --box or --scribbles")
        if not (roles := self.roles):
            return summary, details, warnings
        if roles.doubt:
            warnings.append(f"{roles.doubt}; --object chooses")
        parts = [f"{roles.object or 'the box'}: object ({roles.reason})"]
        parts += [f"{pen}: background" for pen in roles.others[:1]]
        parts += map(str, roles.others[1:])
        strokes = [
            {
                "label": pen.number,
                "colour": pen.colour and hex_of(pen.colour),
                "role": {1: "object", 2: "background"}.get(label, "other"),
                "share": shares[label],
            }
            for label, pen in _by_label(roles).items()
        ]
        return (
            f"{summary}; scribbles read as a {self.kind}; {'; '.join(parts)}",
            details | {"scribbles": {"kind": self.kind, "reason": roles.reason, "labels": strokes}},
            warnings,
        )


def _by_label(roles: Roles) -> dict[int, Pen]:
    return {label: pen for label, pen in enumerate([roles.object, *roles.others], 1) if pen}


def _tint(label: int) -> Colour:
    """Green for 1, and from there hues that stay far apart."""
    hue = (1 / 3 - (label - 1) * _GOLDEN_TURN) % 1
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.9, 1))
    return red, green, blue

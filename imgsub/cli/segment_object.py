"""Which strokes of a scribble file mark the object, and which the background."""

import re
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from imgsub.cli.usage import bad, colour_in
from imgsub.files.hues import Colour, hex_of, name_of, unlikeness
from imgsub.files.scribbles import Scribbles

Box = tuple[int, int, int, int]
Wanted = int | Colour | Literal["box"]

_SAMPLES = 400
_CONVENTIONS = ("white", "green")


@dataclass(frozen=True)
class Pen:
    """One label of a scribble file."""

    stored: int  # its value in `Scribbles.labels`
    number: int  # its value in reports and label images
    colour: Colour | None

    def __str__(self) -> str:
        if self.colour is None:
            return f"label {self.number}"
        return f"label {self.number} = {name_of(self.colour)} {hex_of(self.colour)}"


@dataclass(frozen=True)
class Roles:
    """The object's pen (None if only the box shows it) and the others, background first."""

    object: Pen | None
    others: list[Pen]
    reason: str
    doubt: str | None = None


def parse_object(text: str) -> Wanted:
    if text == "box":
        return "box"
    if re.fullmatch(r"[0-9]{1,5}", text):
        return int(text)
    if colour := colour_in(text):
        return colour
    raise bad("--object", f"{text!r} is not a colour name, rrggbb, a label number or 'box'")


def assign_roles(scribbles: Scribbles, box: Box | None, wanted: Wanted | None) -> Roles:
    """Apply the default rule, which also numbers a drawing's colours, and then `wanted`."""
    stored = list(scribbles.colours)
    in_box, surrounded, central = _placement(scribbles, box)
    doubt = None
    if scribbles.numbered:
        order, reason = stored, "it is the lowest number"
        only_background = box is not None and stored == [2]
        if len(stored) == 2 and surrounded[1] > max(0.5, surrounded[0] + 0.25):
            doubt = f"label {stored[0]} is the object, though it surrounds label {stored[1]}"
    else:
        first, reason = _likeliest(scribbles, in_box, surrounded, central)
        outermost_first = [stored[index] for index in np.argsort(central, kind="stable")]
        order = [first, *(label for label in outermost_first if label != first)]
        only_background = len(stored) == 1 and in_box[0] < 0.5
        if not reason:
            reason, doubt = "it is slightly nearer the centre", "the object's colour is a guess"
    keeps_numbers = scribbles.kind == "label image"
    pens = [
        Pen(label, label if keeps_numbers else place + only_background, scribbles.colours[label])
        for place, label in enumerate(order, 1)
    ]
    if wanted == "box" and len(pens) > 1:
        raise ValueError(f"--object box needs strokes of one colour, but found {_listed(pens)}")
    if wanted == "box" or (wanted is None and only_background):
        return Roles(None, pens, "the strokes mark only background")
    if wanted is None:
        return Roles(pens[0], pens[1:], reason if pens[1:] else "it is the only one", doubt)
    chosen = _matching(pens, wanted)
    return Roles(chosen, [pen for pen in pens if pen != chosen], "--object names it")


def _placement(scribbles: Scribbles, box: Box | None) -> NDArray[Any]:
    """For each label, from 0 to 1: how much is in the box, how surrounded and how central it is."""
    height, width = scribbles.labels.shape[-2:]
    places = np.flatnonzero(scribbles.labels)
    values = scribbles.labels.ravel()[places]
    strokes = []
    for label in scribbles.colours:
        own = places[values == label]
        own = own[:: len(own) // max(20, 2 * _SAMPLES // len(scribbles.colours)) + 1]
        strokes.append(own % width + 1j * (own // width % height) + (0.5 + 0.5j))
    x0, y0, x1, y1 = np.clip(box or (0, 0, width, height), 0, (width, height) * 2)
    measures = []
    for points in strokes:
        across = np.abs(2 * points.real - x0 - x1) / max(x1 - x0, 1)
        down = np.abs(2 * points.imag - y0 - y1) / max(y1 - y0, 1)
        outward = np.maximum(across, down)
        surrounded = 0.0
        if others := [stroke for stroke in strokes if stroke is not points]:
            # Inside the others' convex hull, the widest view free of them is under half a turn.
            angles = np.sort(np.angle(np.concatenate(others) - points[:, None]), axis=1)
            views = np.diff(angles, append=angles[:, :1] + 2 * np.pi).max(axis=1)
            surrounded = 1 - views.mean() / (2 * np.pi)
        measures.append(((outward < 1).mean(), surrounded, 1 - outward.mean()))
    return np.transpose(measures)


def _likeliest(
    scribbles: Scribbles, in_box: NDArray[Any], surrounded: NDArray[Any], central: NDArray[Any]
) -> tuple[int, str]:
    """The object's label by the first rule that decides, and that rule; "" if none does."""
    labels = np.array(list(scribbles.colours))
    names = [colour and name_of(colour) for colour in scribbles.colours.values()]
    rules = [
        ("it lies in the box", in_box, 0.15),
        ("the other strokes surround it", np.where(surrounded > 0.45, surrounded, 0), 0.15),
        ("it is nearest the centre", central, 0.15),
        *(
            (f"{c} usually marks it", np.array([n == c for n in names], int), 0)
            for c in _CONVENTIONS
        ),
    ]
    running = np.ones(len(labels), bool)
    for reason, scores, margin in rules:
        running &= scores >= scores[running].max() - margin
        if running.sum() == 1:
            return int(labels[running][0]), reason
    return int(labels[running][central[running].argmax()]), ""


def _matching(pens: list[Pen], wanted: int | Colour) -> Pen:
    if isinstance(wanted, int):
        found = [pen for pen in pens if pen.number == wanted]
    else:
        distances = {pen: unlikeness(pen.colour, wanted) for pen in pens if pen.colour}
        found = [
            pen
            for pen in sorted(distances, key=distances.__getitem__)
            if distances[pen] < 1 or (pen.colour and name_of(pen.colour) == name_of(wanted))
        ]
    if not found:
        raise ValueError(f"--object matches none of the strokes, which are {_listed(pens)}")
    return found[0]


def _listed(pens: list[Pen]) -> str:
    return ", ".join(map(str, pens))

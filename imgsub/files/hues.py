"""Stroke colours as people name and compare them."""

import colorsys
import math

Colour = tuple[int, int, int]

# Each name with the hue, in degrees, at which it ends.
_HUES = {18: "red", 45: "orange", 72: "yellow", 165: "green", 195: "cyan", 262: "blue"}
_HUES |= {290: "purple", 335: "magenta", 361: "red"}


def is_grey(colour: Colour) -> bool:
    return max(colour) - min(colour) < 32


def name_of(colour: Colour) -> str:
    """The nearest plain name.

    >>> name_of((34, 177, 76)), name_of((250, 250, 240))
    ('green', 'white')
    """
    if is_grey(colour):
        return "black" if max(colour) < 64 else "white" if max(colour) > 215 else "grey"
    name = next(name for end, name in _HUES.items() if _hue(colour) < end)
    return "purple" if name == "magenta" and max(colour) < 180 else name


def hex_of(colour: Colour) -> str:
    return "#" + bytes(colour).hex()


def unlikeness(one: Colour, other: Colour) -> float:
    """Below 1 for colours that someone might call the same. Hue counts most."""
    distance = math.dist(one, other)
    if is_grey(one) or is_grey(other):
        return distance / 110
    turn = abs(_hue(one) - _hue(other))
    return min(turn, 360 - turn) / 45 + distance / 700


def _hue(colour: Colour) -> float:
    return 360 * colorsys.rgb_to_hsv(*colour)[0]

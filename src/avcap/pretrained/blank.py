"""Recognising frames that show nothing. Asked about one, a model invents a scene."""

import colorsys
from collections.abc import Sequence

from PIL import Image, ImageStat

BLOCK = 4  # pixels are averaged in squares of this side, which hides noise and keeps small text
MAX_RANGE = 12  # between the darkest and the brightest block of a blank frame, in each channel, out of 255
# The hue, in degrees, at which each name ends.
HUES = {15: "red", 45: "orange", 70: "yellow", 165: "green", 260: "blue", 315: "purple", 345: "pink", 360: "red"}


def is_blank(frame: Image.Image) -> bool:
    return all(most - least <= MAX_RANGE for least, most in ImageStat.Stat(frame.reduce(BLOCK)).extrema)


def blank_caption(frames: Sequence[Image.Image]) -> str:
    colour, *others = {_colour_name(frame) for frame in frames}
    return "The picture is blank." if others else f"The picture is blank and {colour}."


def _colour_name(frame: Image.Image) -> str:
    hue, saturation, value = colorsys.rgb_to_hsv(*(mean / 255 for mean in ImageStat.Stat(frame).mean))
    if value < 0.15:
        return "black"
    if saturation < 0.15:
        return "white" if value > 0.85 else "grey"
    return next(name for end, name in HUES.items() if hue * 360 <= end)

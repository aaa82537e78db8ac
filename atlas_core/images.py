"""Turning what a camera sends into what a model takes."""

from typing import Any

import numpy as np

from atlas_core.arrays import Pixels
from atlas_core.errors import AtlasError, unknown

# By ROS encoding: bytes a pixel, and where red, green and blue are.
ENCODINGS = {
    "rgb8": (3, [0, 1, 2]),
    "bgr8": (3, [2, 1, 0]),
    "rgba8": (4, [0, 1, 2]),
    "bgra8": (4, [2, 1, 0]),
    "mono8": (1, [0, 0, 0]),
}


def to_rgb(data: Any, encoding: str, height: int, width: int, step: int) -> Pixels:
    """`step` is the bytes of a row, which may be padded."""
    if encoding not in ENCODINGS:
        raise AtlasError(unknown("image encoding", encoding[:40], ENCODINGS))
    depth, channels = ENCODINGS[encoding]
    if not 0 < width * depth <= step or not 0 < height * step == len(data):
        raise AtlasError(f"{len(data)} bytes are no {encoding} image of {width} by {height} pixels")
    rows = np.frombuffer(data, np.uint8).reshape(height, step)[:, : width * depth]
    return rows.reshape(height, width, depth).take(channels, axis=2)


def fitted(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    """The middle of the picture, scaled to this height and width without being stretched."""
    if pixels.shape[:2] == tuple(size):
        return pixels
    from PIL import Image, ImageOps  # most nodes never see an image

    return np.asarray(ImageOps.fit(Image.fromarray(pixels), size[::-1], Image.Resampling.BOX))

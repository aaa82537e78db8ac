"""The head cameras as JPEG."""

import base64
import io
from collections.abc import Iterable, Mapping
from contextlib import suppress

import PIL.Image

from atlas_core.arrays import Pixels
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus

QUALITY, MAX_WIDTH = 85, 960  # JPEG quality, and pixels
STALE = 0.5  # s after which a picture is taken away, so that nobody steers by it


def jpeg(pixels: Pixels) -> bytes:
    """Encode an image as JPEG, scaled down if it is very wide."""
    picture, file = PIL.Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((MAX_WIDTH, 65_000))  # JPEG allows little more height
    picture.save(file, "JPEG", quality=QUALITY)
    return file.getvalue()


class CameraStreams:
    """Subscribes to the cameras, and keeps each one's newest image as JPEG for the pages."""

    def __init__(self, names: Iterable[str], bindings: Mapping[str, str], bus: Bus) -> None:
        self._readers = {n: bus.reader(topics.camera(n, bindings.get(n, ""))) for n in names}
        self._newest: dict[str, tuple[float, str]] = {}

    def view(self, now: float) -> dict[str, str]:
        for name, read in self._readers.items():
            if image := read():
                with suppress(AtlasError):  # an encoding that cannot be converted shows as none
                    self._newest[name] = now, base64.b64encode(jpeg(image.rgb())).decode()
        return {name: text for name, (heard, text) in self._newest.items() if now - heard < STALE}

"""The newest image of each of some cameras, bound by name."""

import math
from collections.abc import Callable, Iterable, Mapping

from atlas_core.arrays import Pixels
from atlas_core.errors import naming
from atlas_core.images import fitted
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.types import Image

STALE = 0.25  # s without a new image


class CameraFeed:
    """Subscribes to some cameras, keeps the newest image of each, and notices a stale one."""

    def __init__(self, bus: Bus, names: Iterable[str], bindings: Mapping[str, str]) -> None:
        """`bindings` has the topic of any camera that is not where ours are."""
        self._topics = {name: topics.camera(name, bindings.get(name, "")) for name in names}
        self._readers = {name: bus.reader(topic) for name, topic in self._topics.items()}
        self._bus = bus
        self._images: dict[str, Image] = {}
        self._heard = dict.fromkeys(self._readers, -math.inf)

    def close(self) -> None:
        """Unsubscribe, so that simulated cameras stop rendering."""
        for reader in self._readers.values():
            self._bus.drop(reader)

    def listen(self, time: float) -> None:
        """Ages count from arrival, since a real camera's clock is not the plant's."""
        for name, read in self._readers.items():
            last = self._images.get(name)
            if (image := read()) and not (last and 0 < image.stamp == last.stamp):
                self._images[name], self._heard[name] = image, time

    def stale(self, time: float) -> str:
        """A message that names the cameras without a fresh image, or an empty string."""
        late = [name for name, heard in self._heard.items() if not 0 <= time - heard <= STALE]
        return "; ".join(f"no fresh image on {self._topics[name].name}" for name in late)

    def snapshot(self, size: tuple[int, int]) -> Callable[[], dict[str, Pixels]]:
        """The newest images. They are converted and scaled by whichever thread calls it."""
        images = dict(self._images)
        return lambda: {name: self._fitted(name, image, size) for name, image in images.items()}

    def _fitted(self, name: str, image: Image, size: tuple[int, int]) -> Pixels:
        with naming(self._topics[name].name):
            return fitted(image.rgb(), size)

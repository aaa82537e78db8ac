"""The hands' speed limit, as every node that listens to `targets/speed_limit` understands it."""

from atlas_core.errors import AtlasError
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.topics import SPEED_LIMIT

LOWEST, DEFAULT, HIGHEST = 0.1, 1.0, 3.0  # m/s


def checked_speed_limit(limit: float) -> float:
    """Return `limit` (m/s), or raise an `AtlasError` if it is out of range."""
    if not LOWEST <= limit <= HIGHEST:
        raise AtlasError(f"the speed limit is from {LOWEST:g} to {HIGHEST:g} m/s, not {limit:g}")
    return limit


def speed_up(limit: float) -> float:
    """Return how many times as quick as by default the hands may be. It is at least 1."""
    return max(limit / DEFAULT, 1.0)


def finger_speed_up(limit: float) -> float:
    """Return the same for the fingers. It grows faster, since a catch leaves them only 0.1 s."""
    return speed_up(limit) ** 2


class HandSpeedLimit:
    """Keeps the last valid limit that anybody sent."""

    def __init__(self, bus: Bus, *, sends: bool = False) -> None:
        self._read = bus.reader(SPEED_LIMIT)
        if sends:  # now, since a message that comes before discovery is lost
            self._send = bus.publisher(SPEED_LIMIT)
        self.value = DEFAULT  # m/s
        self.problem = ""  # why the last one was ignored

    @property
    def is_raised(self) -> bool:
        return self.value > DEFAULT

    def listen(self) -> None:
        if (limit := self._read()) is not None:
            try:
                self.value, self.problem = checked_speed_limit(limit), ""
            except AtlasError as error:
                self.problem = str(error)

    def send(self, limit: float) -> None:
        self.value = checked_speed_limit(limit)
        self._send(limit)

    def fall_back(self) -> None:
        """Call when the behavior that follows targets ends. A lowered limit outlasts it."""
        self.listen()
        self.value = min(self.value, DEFAULT)

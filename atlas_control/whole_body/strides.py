"""The kinds of step, and the plan that each stage of one makes for the centre of pressure."""

from collections.abc import Sequence
from typing import NamedTuple

from atlas_control.whole_body.footing import RIGHT, Foothold
from atlas_control.whole_body.pendulum import Phase

SETTLE_TIME = 0.4  # s for the weight to return to the middle
REST_TIME = 0.6  # s of keeping still that are planned in detail


class Stride(NamedTuple):
    shift_time: float  # s to unload the foot
    swing_time: float  # s
    apex: float  # of the base's height
    cost: float  # of landing elsewhere than planned
    reach: float  # how much further than a placed step it may go


PLACED = Stride(0.5, 0.5, 0.06, 10.0, 1.0)
CATCHING = Stride(0.0, 0.29, 0.05, 2.0, 1.5)  # stops a fall
CLOSING = Stride(0.15, 0.45, 0.06, 3.0, 1.5)  # brings the other foot beside one that did


def share_while_lifting(side: int) -> float:
    return float(side == RIGHT)


def standing(
    feet: Sequence[Foothold], settling: float, shares: tuple[float, float], offset: complex
) -> list[Phase]:
    """The weight goes from one share to the other in `settling` seconds, and stays."""
    phases = [Phase(settling, feet, shares, True, offset)] if settling else []
    return phases + [Phase(time, feet, (shares[1],) * 2, True, offset) for time in (REST_TIME, 0.0)]


def on_one_foot(feet: Sequence[Foothold], lifted: int) -> list[Phase]:
    shares = (share_while_lifting(lifted),) * 2
    return [Phase(time, feet, shares, False) for time in (REST_TIME, 0.0)]


def stepping(
    feet: Sequence[Foothold], landed: Sequence[Foothold], lifted: int, time: float, stride: Stride
) -> list[Phase]:
    """A swing of `time` seconds, then rest. A catching foot first takes all the weight."""
    share = share_while_lifting(lifted)
    if stride is CATCHING:
        settling = Phase(REST_TIME, landed, (1 - share, 1 - share), True)
    else:
        settling = Phase(SETTLE_TIME, landed, (share, 0.5), True)
    return [
        Phase(time, feet, (share, share), False),
        settling,
        Phase(0.0, landed, (0.5, 0.5), True),
    ]

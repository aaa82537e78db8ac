"""What a captain can do about a robot that is down."""

from collections.abc import Iterable

from atlas_core.behavior import Behavior, Entry

UPRIGHT = Entry().max_tilt  # rad; beyond it, a behavior that starts from a stand is refused


def way_up(tilt: float, behaviors: Iterable[Behavior], *, latched: bool, simulated: bool) -> str:
    """For a damped robot at this tilt (rad), in the page's words. Empty if it is upright."""
    if not tilt > UPRIGHT:
        return ""
    ways = [
        f"start “{each.name.replace('_', ' ')}”"
        for each in behaviors
        if 0 < each.entry.min_tilt <= tilt <= each.entry.max_tilt
    ]
    ways.append("press Reset scene" if simulated else "hoist it and start “hold”")
    steps = " or ".join(ways)
    steps = f"press Reset, then {steps}" if latched else steps
    return f"The robot is down: {steps}"

"""Rewords the stack's messages for the console's operator, without topics or radians."""

import math
import re
from collections.abc import Iterable

from atlas_captain.navigation import follows_cmd_vel
from atlas_core.behavior import Behavior, Entry
from atlas_core.msgs.types import Mode

UPRIGHT = Entry().max_tilt  # rad; beyond it, a behavior that starts from a stand is refused
GROUPS = MOVE, HANDLE, REST, ATHLETIC = "Move", "Handle things", "Stand and rest", "Athletic"
PHRASES = {
    "where cmd_vel steers": "where you steer",
    "the height of cmd_height": "the height that you set",
    "cmd_vel": "your steering",
    "cmd_height": "the height that you set",
}
_NUMBER = r"-?\d+(?:\.\d+)?"
_RADIANS = re.compile(rf"({_NUMBER}) rad(/s)?\b(?:(, and the limit is )({_NUMBER}))?")


def plain(text: str) -> str:
    """Reword one of the stack's messages, with degrees for radians and no topic's name."""

    def in_degrees(found: re.Match[str]) -> str:
        angle, rate, link, limit = found.groups("")
        figures = (f"{math.degrees(float(each)):.0f}°{rate}" for each in (angle, limit) if each)
        return link.join(figures)

    for phrase, words in PHRASES.items():
        text = text.replace(phrase, words)
    return _RADIANS.sub(in_degrees, text)


def spaced(name: str) -> str:
    """Return a behavior's or a joint's name as words."""
    return name.replace("_", " ")


def group_of(behavior: Behavior) -> str:
    """Return the heading for a behavior. An athletic one has a phase that cannot be stopped."""
    if behavior.envelope.phases and not behavior.entry.min_tilt:
        return ATHLETIC
    if behavior.whole_body_groups or behavior.load or behavior.name == Mode.SET_DOWN:
        return HANDLE
    is_mode = behavior.policy is None or behavior.name == Mode.BALANCE
    return REST if not follows_cmd_vel(behavior) and (is_mode or behavior.entry.min_tilt) else MOVE


def recovery_advice(
    tilt: float, behaviors: Iterable[Behavior], *, latched: bool, simulated: bool
) -> str:
    """Say how to get a damped robot up from this tilt (rad). It is empty for an upright one."""
    if not tilt > UPRIGHT:
        return ""
    ways = [
        f"start “{spaced(each.name)}”"
        for each in behaviors
        if 0 < each.entry.min_tilt <= tilt <= each.entry.max_tilt
    ]
    ways.append("press Reset scene" if simulated else "hoist it and start “hold”")
    steps = " or ".join(ways)
    steps = f"press Reset, then {steps}" if latched else steps
    return f"The robot is down: {steps}"

"""Spinning wheels so that they roll along with the rest of a motion."""

from collections.abc import Iterable, Mapping

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_learn.retarget.anatomy import Foot
from atlas_learn.retarget.geometry import Z, cross, unit
from atlas_learn.retarget.goals import Touch, sideways
from atlas_learn.retarget.puppet import Puppet


def rolling(puppet: Puppet, wheel: Foot) -> Touch:
    """The goal for a wheel on the floor, in the frame after the puppet's."""
    body = wheel.segment.body
    return Touch.following(puppet, body, sideways(puppet.rotation(body) @ wheel.segment.axes[:, 1]))


def spin(
    puppet: Puppet, configurations: Floats, feet: Iterable[Foot], contacts: Mapping[str, Mask]
) -> None:
    """Add to each wheel's angle, in place, what keeps its tread from slipping along the floor."""
    for foot in feet:
        if foot.wheel is None or foot.link not in contacts:
            continue
        body, down = foot.segment.body, contacts[foot.link]
        turns = np.zeros(len(configurations))
        for i in np.flatnonzero(down[:-1] & down[1:]):
            puppet.pose(configurations[i])
            tread = rolling(puppet, foot)
            puppet.pose(configurations[i + 1])
            rotation = puppet.rotation(body)
            moved = puppet.data.xpos[body] + rotation @ tread.local
            ahead = unit(cross(rotation @ foot.segment.axes[:, 1], Z))
            rates = puppet.rates(np.array([body]), moved[None], ahead[None])
            turns[i + 1] = (tread.before - moved) @ ahead / rates[0, puppet.dof_of[foot.wheel]]
        configurations[:, puppet.qpos_of[foot.wheel]] += turns.cumsum()

"""A behavior's aborts, checked against the robot as it is."""

from collections.abc import Iterable

from atlas_core.behavior import Abort
from atlas_core.msgs.types import JointState
from atlas_core.robot import Robot
from atlas_core.rotations import wrap


def abort_met(
    aborts: Iterable[Abort], robot: Robot, state: JointState, elapsed: float
) -> Abort | None:
    """Return the first abort whose conditions all hold, at this time (s) into the behavior."""
    for abort in aborts:
        if abort.during and not abort.during[0] <= elapsed <= abort.during[1]:
            continue
        if all(
            (sign * (wrap(state.position[robot.indices(marks)]) - list(marks.values())) >= 0).all()
            for sign, marks in ((1, abort.above), (-1, abort.below))
            if marks
        ):
            return abort
    return None

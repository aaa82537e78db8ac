"""An LBM's fingers tell a thing that has slipped from one that was put away."""

import numpy as np
import pytest
from lbm_rig import embodiment

from atlas_core.errors import AtlasError
from atlas_policy.lbm.contract import Chunk, TaskVerdict
from atlas_policy.lbm.grip import GraspMonitor
from atlas_policy.lbm.outcome import DROPPED, OutcomeMonitor

# Each is the shares of the way from open to closed of the target and the fingers, and the seconds.
OPEN, HOLDING, EMPTY, JAMMED = (0, 0, 1), (1, 0.8, 0.5), (1, 1, 1), (0, 0.3, 1)


def after(robot, *steps):
    body = embodiment(robot)
    outcome = OutcomeMonitor(GraspMonitor(body, robot))
    fingers = [name for name in robot.finger_joints if name.startswith("left")]
    opened, closed = (robot.poses[pose][robot.indices(fingers)] for pose in ("open", "closed"))
    command, state = np.zeros(len(body.action)), np.zeros(len(body.state))
    for target, angle, seconds in steps:
        command[[*map(body.action.index, fingers)]] = opened + target * (closed - opened)
        state[[*map(body.state.index, fingers)]] = opened + angle * (closed - opened)
        for _ in range(round(30 * seconds)):
            outcome.play(command.copy(), state.copy(), 1 / 30)
    return outcome


def look(outcome):
    outcome.ask(finished=True)
    outcome.hear(Chunk(np.zeros((1, 1)), np.ones(1, bool), TaskVerdict.DONE, 60))
    return outcome.is_done(finished=True)


@pytest.mark.parametrize(
    "steps",
    [
        [HOLDING, OPEN],
        [HOLDING, (1, 1, 0.3), OPEN],  # the shelf has pushed it out
        [HOLDING, EMPTY, OPEN, HOLDING, OPEN],  # it has taken it again
        [EMPTY, OPEN],  # a fist, or something thin
        [JAMMED, OPEN],
    ],
)
def test_a_task_that_looks_done_is_finished(biped, steps):
    assert look(after(biped, OPEN, *steps))


def test_it_is_not_if_the_thing_has_slipped(biped):
    outcome = after(biped, OPEN, HOLDING, EMPTY, OPEN)
    assert [look(outcome), look(outcome)] == [False, False]
    with pytest.raises(AtlasError, match=DROPPED):
        look(outcome)

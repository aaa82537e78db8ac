import numpy as np
import pytest

from atlas_core.msgs import topics
from atlas_core.msgs.command_columns import POSE, Columns
from atlas_core.msgs.task_command import CommandListener
from atlas_core.msgs.types import PoseTarget
from atlas_stack.lockstep import LocalBus


@pytest.mark.parametrize(("x", "w", "heard"), [(2.0, 3.0, 2), (1e5, 1.0, 1), (2.0, 1e-200, 1)])
def test_only_a_target_that_the_controller_takes_is_overheard(x, w, heard):
    bus, measured = LocalBus(), np.array([1.0, 0, 0, 1, 0, 0, 0])
    listener = CommandListener(Columns([f"torso.{axis}" for axis in POSE]), bus)
    target = PoseTarget(0.0, "odom", np.array([x, 0, 0]), np.array([w, 0, 0, 0]))
    bus.publisher(topics.POSE_TARGETS["torso"])(target)
    assert listener.row(0.0, measured).tolist() == [heard, 0, 0, 1, 0, 0, 0]

"""Commanding whole-body control in lockstep."""

import numpy as np

from atlas_control.whole_body.active_set import EQUAL
from atlas_control.whole_body.problem import add_constraints
from atlas_core.msgs import topics
from atlas_core.msgs.types import PoseTarget
from atlas_stack.lockstep import Lockstep


def following(stack, behavior="whole_body", edit_spec=None):
    run = Lockstep(stack, edit_spec=edit_spec)
    run.start(behavior)
    run.run(0.3)
    return run, run.truth


def place(run, part, position, orientation=(1, 0, 0, 0), frame="odom"):
    pose = np.array(position, dtype=float), np.array(orientation, dtype=float)
    run.bus.publisher(topics.POSE_TARGETS[part])(PoseTarget(0.0, frame, *pose))


class Contradiction:
    def add(self, qp, *_):
        add_constraints(qp, 0, np.ones((2, 1)), np.array([0.0, 1.0]), np.array([0.0, 1.0]), EQUAL)


def make_unsolvable(run):
    """From now on, the running QP also requires that its first variable be both 0 and 1."""
    solver = run.controller.controller.task_space._running
    solver._obstacles = (*solver._obstacles, Contradiction())

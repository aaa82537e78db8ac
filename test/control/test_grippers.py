"""The fingers' force limit and the grasp signal, against the simulator's contact forces."""

import mujoco
import numpy as np
import pytest

from atlas_core.msgs import topics
from atlas_core.msgs.types import JointValues
from atlas_sim.plant import Plant
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

CLOSED = {"left_finger_*_base": -2.0, "left_finger_*_tip": 0.0}


@pytest.fixture(scope="module")
def stand():
    return Stack(Options("test_stand"))


def closing(stack, angles, *, on_a_post, force=None):
    """The post stands across the path of the fingertips."""
    palm = Plant(stack.robot).data.body("left_palm")
    position = palm.xpos + palm.xmat.reshape(3, 3) @ [0.125, 0, -0.115]

    def edit_spec(spec):
        box = mujoco.mjtGeom.mjGEOM_BOX
        size = [0.02, 0.04, 0.03]
        spec.worldbody.add_geom(name="post", type=box, size=size, pos=position, quat=palm.xquat)

    run = Lockstep(stack, edit_spec=edit_spec if on_a_post else None)
    if force is not None:
        run.bus.publisher(topics.GRIP_FORCE)(force)
    angles = stack.robot.by_joint(angles)
    targets = JointValues(0.0, tuple(angles), np.array(list(angles.values())))
    run.bus.publisher(topics.JOINT_TARGETS)(targets)
    run.run(1.6)
    grasp = run.bus.latest[topics.GRASP.name]
    return run, dict(zip(grasp.names, grasp.values, strict=True))


def force_on_each_finger(plant):
    mujoco.mj_forward(plant.model, plant.data)
    mujoco.mj_rnePostConstraint(plant.model, plant.data)
    links = [f"left_finger_{finger}_tip_link" for finger in "ab"]
    return [np.linalg.norm(plant.data.body(link).cfrc_ext[3:]) for link in links]


@pytest.mark.parametrize("limit", [5.0, 20.0])
def test_fingers_press_with_the_force_limit_and_signal_a_grasp(limit, stand):
    run, grasp = closing(stand, CLOSED, on_a_post=True, force=limit)
    assert force_on_each_finger(run.plant) == pytest.approx([limit] * 2, rel=0.35)
    assert grasp == pytest.approx({"left_palm": limit, "right_palm": 0}, rel=0.05)


@pytest.mark.parametrize("fist", [{}, {"left_finger_*_tip": -1.6, "left_thumb_base": -0.5}])
def test_a_hand_that_closes_on_nothing_or_on_itself_signals_none(fist, stand):
    run, grasp = closing(stand, CLOSED | fist, on_a_post=False)
    assert grasp == {"left_palm": 0, "right_palm": 0}
    assert (
        np.abs(run.plant.data.actuator_force[stand.robot.groups["left_gripper"]]).max() > 0.8
    ) == bool(fist)


@pytest.mark.parametrize("force", [-3.0, np.nan])
def test_a_bad_force_limit_is_reported_and_leaves_the_last(force, stand):
    run, grasp = closing(stand, CLOSED, on_a_post=True, force=force)
    assert "positive" in run.controller.status().values[topics.GRIP_FORCE.name]
    assert grasp["left_palm"] == pytest.approx(stand.robot.file.grip_force, rel=0.05)

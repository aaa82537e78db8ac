"""A scripted demonstrator for the test stand. It reads the simulator, as the model cannot."""

import numpy as np

from atlas_sim.tasks.demonstrator import Demonstrator, Script

UP = np.array([0.0, 0.0, 1.0])
GRASP = 0.02  # m from the mug's middle up to the hand


def mug_to_tray(robot: Demonstrator) -> Script:
    hand = robot.right
    robot.set_joints({"neck_yaw": -0.4, "neck_pitch": 0.68})
    hand.grip("open")
    yield from hand.reach((-0.04, -0.54, 1.06), yaw=-0.3, pitch=0.5)  # up beside the table
    yield from hand.move((0.1, -0.52, 1.28), yaw=-0.2)

    mug = robot.local(robot.truth.position("mug"))
    yield from hand.move(mug + 0.14 * UP, yaw=0.0)
    yield from hand.reach(mug + GRASP * UP, seconds=0.6)
    yield from hand.squeeze("closed")
    yield from hand.shift(0.08 * UP)

    tray = robot.local(robot.truth.position("tray"))
    yield from hand.move(tray + 0.14 * UP, yaw=0.2)
    yield from hand.reach(tray + (0.042 + GRASP) * UP, seconds=0.5)
    yield from hand.squeeze("open")
    yield from hand.shift(0.1 * UP)

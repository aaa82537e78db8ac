"""A scripted demonstrator for a G1 with Dex3 hands. It takes the mug from the side."""

import math

import numpy as np

from atlas_sim.tasks.demonstrator import Demonstrator, Script

THUMB_UP = math.pi / 2
GRASP = np.array([-0.015, -0.05, 0.015])  # m from the mug's middle to the hand
BESIDE, UP = np.array([-0.03, -0.07, 0.0]), np.array([0.0, 0.0, 1.0])


def fingers(base: float, tip: float, thumb: tuple[float, float]) -> dict[str, float]:
    angles = {"thumb_1": thumb[0], "thumb_2": thumb[1]}
    angles |= {"index_0": base, "middle_0": base, "index_1": tip, "middle_1": tip}
    return {f"right_hand_{name}_joint": angle for name, angle in angles.items()}


OPEN, CLOSED = fingers(0.1, 0.1, (0.5, -0.1)), fingers(0.9, 1.0, (-0.3, -0.8))


def mug_to_tray(robot: Demonstrator) -> Script:
    hand = robot.right
    hand.grip(OPEN)
    # Back and then up, since the hand starts below the table's edge.
    back = {"right_shoulder_pitch_joint": 0.9, "right_shoulder_roll_joint": -0.4}
    yield from robot.move_joints(back | {"right_elbow_joint": 0.0}, seconds=0.7)
    yield from robot.move_joints({"right_elbow_joint": -0.9}, seconds=0.8)

    mug = robot.local(robot.truth.position("mug"))
    yield from hand.move((0.2, mug[1] - 0.13, 0.92), yaw=0.0, roll=THUMB_UP, seconds=0.6)
    yield from hand.move(mug + GRASP + BESIDE + 0.02 * UP, seconds=0.6)
    mug = robot.local(robot.truth.position("mug"))
    yield from hand.reach(mug + GRASP, seconds=0.6)
    yield from hand.squeeze(CLOSED)
    yield from hand.shift(0.07 * UP, seconds=0.4)

    tray = robot.local(robot.truth.position("tray"))
    yield from hand.move(tray + GRASP + 0.13 * UP, yaw=0.3, roll=THUMB_UP, seconds=0.8)
    yield from hand.reach(tray + GRASP + 0.068 * UP, seconds=0.5)
    yield from hand.squeeze(OPEN)
    yield from hand.shift(BESIDE + 0.02 * UP, seconds=0.5)
    yield from robot.go(0.3)

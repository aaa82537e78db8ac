"""The judge is shown a robot that stands still, and courses that it does or does not follow."""

from functools import partial

import mujoco
import numpy as np
import pytest

from atlas_core.rotations import in_heading_frame, rotate_about_z
from atlas_eval.scenarios.tracking import TrackingJudge
from atlas_sim.course import Course
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant
from atlas_sim.props import Box, add_box

FRAMES, YAW = 40, np.array(2.5)
BOX, BOX_POSE = Box(size=(0.3, 0.3, 0.2), mass=(2, 2)), [0.7, 0, 0.1, 1, 0, 0, 0]


@pytest.fixture(scope="module")
def standing(biped):
    """A plant that is away from the origin and turned, and the course of standing still."""
    edit_spec = partial(add_box, box=BOX, mass=2, friction=1, pose=np.array(BOX_POSE))
    plant = Plant(biped, edit_spec=edit_spec)
    data, base = plant.data, plant.data.qpos[:3].copy()
    rows = {"position": base, "orientation": [1, 0, 0, 0], "box_pose": BOX_POSE}
    course = {key: [list(row)] * FRAMES for key, row in rows.items()} | {
        "limbs": {n: [list(data.body(n).xpos - base)] * FRAMES for n in biped.file.feet},
        "contacts": dict.fromkeys(biped.file.feet, [True] * FRAMES),
    }
    for pose in (data.qpos[:7], data.qpos[-7:]):
        pose[:3] = in_heading_frame(pose[:3], -YAW) + np.array([3, -2, -0.001])
        pose[3:] = rotate_about_z(pose[3:], YAW)
    mujoco.mj_forward(plant.model, data)
    return plant, course | {"version": 1, "rate": 50, "box": BOX}


def moved(rows, *change):
    return (np.array(rows) + np.linspace(0, 1, FRAMES)[:, None] * change).tolist()


@pytest.mark.parametrize(
    ("key", "change", "failure"),
    [
        ("position", lambda rows: rows, None),
        ("position", lambda rows: moved(rows, 0.15, 0, 0.1), None),
        ("position", lambda rows: moved(rows, 0, 0, 0.22), "the base's height"),
        ("orientation", lambda _: [[0.95, 0, 0, 0.312]] * FRAMES, "the base's orientation"),
        ("limbs", lambda d: d | {"left_foot": moved(d["left_foot"], 0.35, 0, 0)}, "left_foot is"),
        ("limbs", lambda d: {k: moved(v, 0, 0, 0.25) for k, v in d.items()}, "on average"),
        ("contacts", lambda d: {"left_foot": d["left_foot"]}, "right_foot touches the floor"),
        ("contacts", lambda d: {k: [i < 25 for i in range(FRAMES)] for k in d}, "flies for 0%"),
        ("box_pose", lambda rows: moved(rows, 0, 0, 0.3, 0, 0, 0, 0), "the box is off by 0.2"),
        ("box_pose", lambda _: [[0.7, 0, 0.1, 0.8, 0.6, 0, 0]] * FRAMES, "1.29 rad"),
    ],
)
def test_the_verdict(standing, key, change, failure):
    plant, course = standing
    found = verdict(plant, course | {key: change(course[key])})
    assert failure in found if failure else found is None


def test_standing_still_does_not_pass_for_walking(standing):
    plant, course = standing
    walk = {"position": moved(course["position"], 0.4, 0, 0), "box": None}
    assert "the base's position" in verdict(plant, course | walk)


def verdict(plant, course):
    judge = TrackingJudge(Course(**course), GroundTruth(plant))
    return next(filter(None, (judge.watch(i / 50) for i in range(FRAMES))), None) or judge.verdict()


def test_it_goes_on_after_an_error_and_reports_them_all(standing):
    plant, course = standing
    sinking = {"position": moved(course["position"], 0, 0, 0.5), "box": None}
    straying = {
        "limbs": course["limbs"] | {"left_foot": moved(course["limbs"]["left_foot"], 0.4, 0, 0)}
    }
    judge = TrackingJudge(Course(**course | sinking | straying), GroundTruth(plant))
    assert not any(judge.watch(i / 50) for i in range(FRAMES))
    height, foot = judge.verdict().split("; ")[:2]
    assert height == "the base's height is off by 0.21 m after 0.3 s, and by up to 0.50"
    assert foot.startswith("left_foot is off by 0.31 m after 0.6 s")
    assert judge.metrics()["completed"] == 1
    assert judge.metrics()["max_limb_error"] == pytest.approx(0.4)

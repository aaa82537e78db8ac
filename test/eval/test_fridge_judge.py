"""The judge of the fridge carry, shown fridges that are moved by hand."""

import math

import mujoco
import numpy as np
import pytest
from transforms3d.euler import euler2quat

from atlas_eval.scenarios.fridge import FridgeJudge
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant
from atlas_sim.props import PROP
from atlas_sim.scenes.fridge import SLIDE, Fridge

RESTING = 0.324  # m, of its centre


@pytest.fixture(scope="module")
def plant(biped):
    return Plant(biped, edit_spec=Fridge((-1.0, 0.0, 0.0), mass=46, loose=5).build)


def judged(plant, distance=3.1, turn=1.6, height=0.8, fall=0.1, roll=0.0, end=RESTING):
    plant.reset()
    judge, joint = FridgeJudge(GroundTruth(plant)), plant.data.joint(PROP)
    for x, z, angles, speed, carrying in [
        (0, height, (0, 0, 0), 0, True),
        (distance, height, (0, 0, turn), 0, True),
        (distance, RESTING + 0.005, (0, 0, turn), fall, False),
        (distance, end, (roll, 0, turn), 0, False),
    ]:
        joint.qpos, joint.qvel[2] = [-1 - x, 0, z, *euler2quat(*angles)], -speed
        mujoco.mj_forward(plant.model, plant.data)
        if failure := judge.watch(carrying=carrying):
            return failure
    return judge.verdict()


@pytest.mark.parametrize(
    ("flaw", "failure"),
    [
        ({}, None),
        ({"height": 0.4}, "the fridge was not lifted"),
        ({"distance": 2.9}, "the fridge went only 2.90 m"),
        ({"turn": 1.5}, "the fridge turned only 1.50 rad"),
        ({"fall": 0.5}, "the fridge landed at 0.50 m/s"),
        ({"roll": math.pi / 2, "end": 0.224}, "the fridge is not upright"),
        ({"end": 0.35}, "the fridge is not on the floor"),
    ],
)
def test_each_condition_counts(plant, flaw, failure):
    assert judged(plant, **flaw) == failure


def test_the_loose_contents_are_part_of_the_mass_and_slide_to_the_wall(plant):
    plant.reset()
    assert plant.model.body(PROP).subtreemass[0] == pytest.approx(46)
    plant.data.qvel[-1] = 1.0
    mujoco.mj_step(plant.model, plant.data, 150)
    assert np.abs(plant.data.qpos[-1]) == pytest.approx(SLIDE, abs=0.02)

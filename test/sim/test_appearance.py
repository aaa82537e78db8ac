"""A look changes what the cameras see, and nothing else."""

import numpy as np
import pytest

from atlas_core.robot import Robot
from atlas_sim.appearance import VARIATIONS, AppearanceRandomizer
from atlas_sim.cameras import camera_renderer
from atlas_sim.gl import working_backend
from atlas_sim.plant import Plant


@pytest.fixture(scope="module")
def robot():
    return Robot("test_stand")


def dressed(robot, appearance):
    looks = AppearanceRandomizer(appearance, np.random.default_rng(0))
    return Plant(robot, "workshop", 0, looks.add_assets), looks


def test_training_has_none_of_the_unseen_patterns_and_clutter():
    random, unseen = VARIATIONS["random"], VARIATIONS["unseen"]
    assert {*random.patterns, *random.shapes}.isdisjoint({*unseen.patterns, *unseen.shapes})


def test_unseen_is_off_by_the_stated_amounts_each_time_and_leaves_the_physics(robot):
    (plant, looks), plain = dressed(robot, "unseen"), Plant(robot, "workshop")
    model, lights = plant.model, []
    for _ in range(40):
        looks.draw(plant)
        shifts = np.linalg.norm(model.cam_pos - plain.model.cam_pos, axis=1)
        turns = 2 * np.arccos(np.sum(model.cam_quat * plain.model.cam_quat, axis=1))
        assert np.c_[shifts, np.degrees(turns)] == pytest.approx(np.array([[0.02, 3]] * 2))
        assert np.sum(model.geom_group == 0) == np.sum(plain.model.geom_group == 0) + 6
        lights.append(model.light_diffuse.mean() / plain.model.light_diffuse.mean())
    assert (min(lights), max(lights)) == pytest.approx((0.4, 1.6), abs=0.15)
    for each in (plant, plain) * 50:
        each.step(each.holding_home())
    assert np.array_equal(plant.data.qpos, plain.data.qpos)


@pytest.mark.skipif(working_backend() is None, reason="neither EGL nor OSMesa")
def test_random_looks_differ_and_some_are_exactly_the_usual_one(robot):
    def image(plant):
        plant.data.joint("neck_pitch").qpos = 0.7
        return camera_renderer().render(plant.model, "left", (48, 48), plant.data.qpos).tobytes()

    usual, (plant, looks) = image(Plant(robot, "workshop")), dressed(robot, "random")
    images = [looks.draw(plant) or image(plant) for _ in range(30)]
    assert 0 < images[1:].count(usual) < 12
    assert len(set(images)) == 31 - images.count(usual)
    looks.restore()
    assert image(plant) == usual != images[-1]

"""The judge of the carrying trials, shown loads that the test moves."""

import math
from dataclasses import replace

import mujoco
import numpy as np
import pytest
from transforms3d.euler import euler2quat

from atlas_core.errors import AtlasError
from atlas_eval.evaluation import trial_for
from atlas_eval.load_judge import BearingJudge, LoadJudge
from atlas_eval.trial import EvalRequest
from atlas_policy.library import shipped_for
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.loads import read_load
from atlas_sim.loads.placed import FOOT_ROOM, SLIDE, PlacedLoad
from atlas_sim.plant import Plant
from atlas_sim.props import PROP
from atlas_stack.options import Options

FRIDGE = read_load("fridge")
RESTING = 0.324  # m, of its centre


@pytest.fixture(scope="module")
def plant(biped):
    fridge = replace(PlacedLoad.average(FRIDGE, (-1.0, 0.0, 0.0)), mass=46, loose=5)
    return Plant(biped, edit_spec=fridge.build)


def judged(plant, distance=3.1, turn=1.6, height=0.8, fall=0.1, roll=0.0, end=RESTING, **asked):
    plant.reset()
    judge, joint = LoadJudge(GroundTruth(plant), FRIDGE), plant.data.joint(PROP)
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
    return judge.verdict(**asked)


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
        ({"declined": True, "distance": 0, "turn": 0}, None),
        ({"declined": True, "fall": 2}, "the fridge landed at 2.00 m/s"),
        ({"declined": True, "roll": math.pi / 2, "end": 0.224}, "the fridge is not upright"),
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


def test_fridges_span_their_ranges_and_none_stands_on_the_feet():
    rng = np.random.default_rng(0)
    drawn = [PlacedLoad.sample(FRIDGE, FRIDGE.box, rng) for _ in range(2000)]
    figures = np.array([[*each.size, each.mass, *each.place] for each in drawn])
    assert figures.min(axis=0) == pytest.approx(
        [0.38, 0.38, 0.5, 23, -0.57, -0.08, -0.35], abs=0.02
    )
    assert figures.max(axis=0) == pytest.approx([0.55, 0.55, 0.85, 32, -0.41, 0.08, 0.35], abs=0.02)
    depth, width, _, _, x, _, yaw = figures.T
    assert (x + (depth * np.cos(yaw) + width * np.abs(np.sin(yaw))) / 2).max() < 1e-9 - FOOT_ROOM
    turned = FRIDGE.box.model_copy(update={"turn": 0.8})
    yaws = [PlacedLoad.sample(FRIDGE, turned, rng, 0.5).place[2] for _ in range(50)]
    assert -0.8 <= min(yaws) < 0 < 0.5 <= min(map(abs, yaws)) < max(yaws) <= 0.8


@pytest.fixture(scope="module")
def racked(biped):
    return Plant(biped, "shoulder_carry")


def resting_on(plant, position, file, *, carrying, looks=5):
    """Lets the beam come to rest fore and aft on the supported robot, and judges that."""
    plant.reset()
    plant.data.joint(PROP).qpos = [*position, *euler2quat(0, 0, math.pi / 2)]
    for _ in range(100):
        plant.step(plant.holding_home())
    judge = BearingJudge(GroundTruth(plant), file)
    for _ in range(looks):
        judge.watch(carrying=carrying)
    return judge


def test_the_shoulder_must_bear_the_beam_and_the_head_will_not_do(racked):
    file, waist = read_load("shoulder_carry"), racked.data.body("torso").xpos[2]
    judge = resting_on(racked, (0, -0.21, waist + 0.543), file, carrying=True)
    assert (judge.verdict(), judge.metrics()["shoulder_share"]) == (
        None,
        pytest.approx(1, abs=0.15),
    )
    judge = resting_on(racked, (0, 0, waist + 0.82), file, carrying=True)
    assert judge.verdict() == "the shoulder bore only 0% of the beam"


@pytest.mark.parametrize(
    ("part", "carrying", "looks", "failure"),
    [
        ({"links": ["torso", "*_shoulder"], "weight": 0.5, "seconds": 0.2}, False, 11, None),
        ({"links": ["torso", "*_shoulder"], "weight": 0.5, "seconds": 0.2}, False, 5, "only 0.1 s"),
        ({"links": ["*_thigh"], "weight": 0.5, "seconds": 0.2}, False, 11, "only 0.0 s"),
        ({"links": ["*_forearm"], "touching": 0.5}, True, 5, "only 0% of the carry"),
    ],
)
def test_a_part_must_bear_or_touch_for_long_enough(racked, part, carrying, looks, failure):
    data = read_load("shoulder_carry").model_dump() | {"delivery": {"parts": {"part": part}}}
    place = (0, -0.21, racked.data.body("torso").xpos[2] + 0.543)
    file = type(FRIDGE).model_validate(data)
    verdict = resting_on(racked, place, file, carrying=carrying, looks=looks).verdict()
    assert failure in verdict if failure else verdict is None


@pytest.mark.parametrize(("aside", "failure"), [(0, "chest bore only 0%"), (1, "its support")])
def test_a_box_must_end_on_the_other_table_and_may_not_fly_there(biped, aside, failure):
    plant = Plant(biped, "box_hug")
    judge, joint = LoadJudge(GroundTruth(plant), read_load("box_hug")), plant.data.joint(PROP)
    for x, y, z, carrying in [(0.5, 0, 1.3, 1), (-5.4, 0, 1.3, 1), (-5.4, aside, 1.059, 0)]:
        joint.qpos[:3] = x, y, z
        mujoco.mj_forward(plant.model, plant.data)
        assert judge.watch(carrying=bool(carrying)) is None
    assert failure in judge.verdict()


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("knee_lift", {}, "run `atlas train knee_lift`"),
        ("box_hug", {"policy": "walk"}, "walk carries nothing"),
        ("knee_lift", {"policy": "fridge", "carry": "25"}, "carried across the floor"),
        ("fridge", {"min_yaw": "30"}, "needs a max_yaw"),
    ],
)
def test_a_trial_that_cannot_be_run_is_refused(name, changes, message):
    with pytest.raises(AtlasError, match=message):
        trial_for(EvalRequest(name, Options(), tuple(changes.items())))


def test_shoulder_carry_loads_only_by_name_and_puts_its_beam_back(biped):
    assert "shoulder_carry" not in shipped_for(biped)
    assert trial_for(EvalRequest("shoulder_carry", Options())).run(0, 0).failure is None

"""The phases and the entry that are worked out for a recipe which states none."""

import shutil
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rsl_rl", reason="the extra 'train' is not installed")

from recipes import swaying

from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.files import parse, read_yaml
from atlas_core.msgs import topics
from atlas_core.robot import Robot
from atlas_core.rotations import rotate_about_z
from atlas_learn.motion import load_reference
from atlas_learn.motion.geometry import from_angles, to_quaternions
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.tracking.prepared_recipe import PreparedRecipe
from atlas_learn.tasks.tracking.recipe import Recipe, read_recipe
from atlas_learn.tasks.tracking.reference import prepare
from atlas_policy.library import SHIPPED
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack

RECIPES = Path(__file__).parents[2] / "examples" / "recipes"
PHASE = {"envelope": {"phases": [{"during": [0.2, 0.6], "tilt": [0, 1]}]}}


def record_of(motion, behavior=None, righting_time=0.0):
    kinematics = KinematicModel(Robot(motion.configuration))
    recipe = Recipe(version=1, name="own", reference="own.npz", behavior=behavior or {})
    prepared = PreparedRecipe(recipe, prepare(motion, kinematics, 0, 0))
    prepared.righting_time = righting_time
    return prepared.record()


@pytest.fixture
def bare(make_task, tmp_path):
    """A stack with a shipped policy, under the record of a recipe that says nothing of safety."""

    def stack(name):
        recipe = read_recipe(RECIPES / f"{name}.yaml")
        motion = load_reference(recipe.reference, Robot("wheeled"))
        task = make_task("track", 2, motion=motion, robot="wheeled", lead_in=recipe.lead_in)
        record = task.write_record(shutil.copy(SHIPPED / f"{name}.onnx", tmp_path / "sway.onnx"))
        return Lockstep(Stack(Options(configuration="wheeled", policy=(str(record),))))

    return stack


@pytest.mark.parametrize(("name", "stop_at"), [("side_dash", 1.0), ("jump_360", 1.5)])
def test_a_stop_in_a_lean_or_a_spin_waits_until_the_balancer_can_take_over(bare, name, stop_at):
    run = bare(name)
    run.start("balance")
    run.run(2)
    run.start("sway")
    run.run(stop_at)
    run.bus.call(topics.STOP)
    run.run(0.1)
    assert run.mode == "sway"
    run.run(4)
    assert (run.mode, run.controller.controller.supervisor.faults) == ("balance", {})
    assert run.truth.tilt < 0.2


def test_a_leap_does_not_start_on_the_hoist(bare):
    run = bare("jump_360")
    run.start("hold")
    run.run(0.5)
    with pytest.raises(AtlasError, match="must be balancing first"):
        run.start("sway")


@pytest.mark.parametrize(
    ("configuration", "turn_rate", "pitch", "has_phases"),
    [
        ("wheeled", 1.5, 0.1, False),
        ("wheeled", 3.0, 0.0, True),
        ("wheeled", 0.0, -0.3, True),
        ("biped", 3.0, 0.3, False),
    ],
)
def test_only_a_fast_spin_or_a_steep_lean_on_wheels_is_a_phase(
    configuration, turn_rate, pitch, has_phases
):
    motion = swaying(Robot(configuration))
    angles = np.linspace([0, pitch, 0], [0, pitch, turn_rate * motion.duration], motion.frames)
    motion.base_orientation[:] = to_quaternions(from_angles(angles))
    record = record_of(motion)
    assert bool(record.envelope.phases) == record.entry.from_balance == has_phases


def test_what_a_recipe_states_wins():
    motion = swaying(Robot("wheeled"))
    assert record_of(motion, PHASE).entry.from_balance
    motion.base_orientation[:] = rotate_about_z(
        motion.base_orientation, np.linspace(0, 3, motion.frames)
    )
    assert [phase.during for phase in record_of(motion, PHASE).envelope.phases] == [(0.2, 0.6)]
    assert not record_of(motion, {"envelope": {"phases": []}}).entry.from_balance
    entry = record_of(motion, {"entry": {"from_balance": False, "max_spin": None}}).entry
    assert (entry.from_balance, entry.max_spin) == (False, None)


def test_what_starts_on_the_floor_need_not_be_balancing(biped):
    lying = PHASE | {"entry": {"min_tilt": 1, "max_tilt": 2}}
    for record in (record_of(swaying(biped), lying), record_of(swaying(biped), righting_time=2)):
        assert record.envelope.phases
        assert not record.entry.from_balance


@pytest.mark.parametrize("name", ["side_dash", "jump_360", "backflip"])
def test_a_recipe_gives_the_record_that_ships(make_task, tmp_path, name):
    written = make_task(str(RECIPES / f"{name}.yaml"), 2).write_record(tmp_path / f"{name}.onnx")
    ours, shipped = (parse(Behavior, read_yaml(p), p) for p in (written, SHIPPED / written.name))
    assert ours == shipped

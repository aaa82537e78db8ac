"""Ropes and cloths in scenes and tasks: their geometry, their ground truth, and their drives."""

import math

import mujoco
import numpy as np
import pytest
from transforms3d.euler import euler2mat

from atlas_bringup.scripting import simulate
from atlas_core.errors import AtlasError
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, SceneState
from atlas_core.robot import Robot
from atlas_sim.cameras import camera_renderer
from atlas_sim.deformables import cloth, rope
from atlas_sim.gl import working_backend
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.plant import Plant
from atlas_sim.tasks import TASKS
from atlas_sim.tasks.conditions import Predicates
from atlas_sim.tasks.judge import is_done
from atlas_stack.options import Options
from atlas_stack.world import plant_for

WORLD = """<mujoco><option noslip_iterations="3"/><worldbody>
  <body name="rig" pos="1 0 0" euler="0 0 40">
    <flexcomp name="mat" type="grid" dim="2" count="4 4 1" spacing=".1 .1 .1" pos="0 0 .004"
      radius=".004"><elasticity young="1e5" thickness="0.001" elastic2d="both" damping="0.01"/>
    </flexcomp>
    <flexcomp name="cord" type="grid" dim="1" count="5 1 1" spacing=".1 1 1" pos="0 1 .005">
      <pin id="4"/><edge equality="true"/></flexcomp>
    <flexcomp name="line" type="grid" dim="1" count="5 1 1" spacing=".1 1 1" pos="0 2 .5">
      <pin id="0 4"/><edge equality="true"/></flexcomp>
    <flexcomp name="sponge" type="grid" dim="3" dof="trilinear" count="3 3 3" spacing=".04 .04 .04"
      pos="0 -1 .045"><elasticity young="3e4" damping="0.01"/><contact selfcollide="none"/>
    </flexcomp>
  </body>
  <body name="cup" pos="1 0 .028"><freejoint/><geom size=".02" mass="0.1"/></body>
</worldbody></mujoco>"""


@pytest.fixture(scope="module")
def stand():
    return Robot("test_stand")


@pytest.fixture
def world(tmp_path):
    (path := tmp_path / "world.xml").write_text(WORLD)
    return str(path)


def scattered(stand, world, scatter="{}", success="{cup: {on: mat}}"):
    with open(path := world.replace(".xml", ".yaml"), "w") as file:
        file.write(f"{{version: 1, scene: world.xml, prompts: [go], scatter: {scatter}, ")
        file.write(f"success: {success}}}")
    return plant_for(stand, Options("test_stand", task=path))


def through(*points):
    """A rope through these points, with three segments from each to the next."""
    steps = np.linspace(0, len(points) - 1, 3 * len(points) - 2)
    return np.array([np.interp(steps, range(len(points)), axis) for axis in np.transpose(points)]).T


def with_tails(curve, tail):
    return np.vstack([curve[0] - tail, curve, curve[-1] + tail])


def opened(knot):
    """A closed knot, cut at its outermost point at t = 0, with the ends led away."""
    curve = np.transpose(knot(np.linspace(0.15, math.tau - 0.15, 50)))
    return np.vstack([curve[0] + (3, 9, 0), curve, curve[-1] + (3, -9, 0)])


def trefoil(t):
    return (2 + np.cos(3 * t)) * np.cos(2 * t), (2 + np.cos(3 * t)) * np.sin(2 * t), np.sin(3 * t)


def figure_of_eight(t):
    return (2 + np.cos(2 * t)) * np.cos(3 * t), (2 + np.cos(2 * t)) * np.sin(3 * t), np.sin(4 * t)


TURNS = np.linspace(0, 3 * math.tau, 45)
# On a table: the end goes over the standing part, and back under it into the loop.
LOOP = (-9, 0, 0), (0, 0, 0), (2, 0, 1), (6, 0, 1), (6, 5, 0), (0, 5, 0), (0, 0, 1), (0, -2, 0)
TUCKED = (*LOOP, (3, -2, 0), (3, 2, 0))
CURVES = {
    "overhand": (opened(trefoil), True),
    "figure of eight": (opened(figure_of_eight), True),
    "overhand on a table": (through(*TUCKED, (4, 2.5, 2), (15, 2.5, 2)), True),
    "end left in the loop": (through(*TUCKED), False),
    "slip loop": (
        through(*TUCKED, (3, 2, 3), (4, 2, 3), (4, 2, 0), (4, -2, 0), (15, -3, 0)),
        False,
    ),
    "end over the loop": (through(*LOOP, (3, -2, 2), (3, 2, 2), (15, 2.5, 2)), False),
    "coil": (with_tails(np.c_[np.cos(TURNS), np.sin(TURNS), TURNS / 20], (0, 5, 0)), False),
    "straight": (through((0, 0, 0), (1, 0, 0), (2, 0, 0)), False),
}


@pytest.mark.parametrize("name", CURVES)
def test_a_knot_is_told_from_what_would_pull_straight(name):
    (curve, is_knot), rng = CURVES[name], np.random.default_rng(0)
    turned = [curve @ euler2mat(*rng.uniform(-3, 3, 3)) for _ in range(5)]
    for shape in (curve, curve[::-1], -curve, 0.01 * curve + 5, *turned):
        assert rope.is_knotted(shape) == is_knot


@pytest.mark.parametrize(
    ("name", "expected"), [("overhand", 3), ("figure of eight", 5), ("coil", 1)]
)
def test_a_knot_has_its_determinant(name, expected):
    assert np.median([rope.determinant(CURVES[name][0], way) for way in rope.CLOSURES]) == expected


def test_a_knot_counts_only_once_it_has_been_pulled(stand):
    plant = Plant(stand, "rope")
    truth, success = GroundTruth(plant), TASKS["rope"].success["rope"]
    thing, knot = truth.deformables["rope"], opened(trefoil)[1:-1:2][::-1]

    def unmet(size, reach):
        start, middle = thing.rest_shape[0], size * knot + (0.45, 0, 1.3)
        tails = np.linspace(start, middle[0], 13), np.linspace(middle[-1], (0.6, reach, 1.3), 13)
        thing.lay_out(plant.data, np.vstack([tails[0][:-1], middle, tails[1][1:]]))
        mujoco.mj_step1(plant.model, plant.data)
        return list(success.unmet("rope", truth))

    assert list(success.unmet("rope", truth)) == ["not knotted"]
    assert unmet(0.02, 0.2) == ["pulled out to 53% of its length, not 70%"]
    assert unmet(0.01, 0.5) == []


def test_a_cloth_covers_each_place_once_and_has_no_fold_only_if_it_lies_open(stand):
    thing = GroundTruth(Plant(stand, "tablecloth")).deformables["cloth"]
    flat, side = thing.rest_shape - thing.rest_shape.mean(axis=0), np.ptp(thing.rest_shape[:, 0])
    (x, y, z), edge = flat.T, side / 6

    def measured(*columns):
        shape = np.transpose(columns) @ euler2mat(0, 0, 0.4)
        share = cloth.coverage(shape, flat, thing.elements)
        return pytest.approx(share, abs=0.005), cloth.is_folded(shape, thing.elements)

    assert measured(x, y, z) == measured(-x, y, z) == (1, False)
    assert measured(abs(x), y, z + 0.01 * (x < 0)) == (0.5, True)
    over, last = np.maximum(x - 2 * edge, 0), np.isclose(x - y, side)
    assert measured(x - over, y, z - over) == (5 / 6, False)  # it hangs over an edge
    assert measured(x - edge * last, y + edge * last, z + 0.01 * last)[1]  # a dog-ear
    ridge = np.isclose(x, 0)
    assert measured(x - 0.5 * edge * np.sign(x) * ~ridge, y, 0.866 * edge * ridge) == (5 / 6, True)


@pytest.mark.parametrize("name", ["tablecloth", "rope"])
def test_each_start_is_new_unstretched_and_far_from_done(stand, name):
    plant, task, starts = plant_for(stand, Options("test_stand", task=name)), TASKS[name], []
    truth = GroundTruth(plant)
    thing = truth.deformables[task.thing]
    for _ in range(20):
        plant.reset()
        starts.append(shape := truth.vertices(task.thing))
        now, usual = (
            np.linalg.norm(np.diff(each[thing.elements], axis=1), axis=2)
            for each in (shape, thing.rest_shape)
        )
        assert 0.5 < (now / usual).min() <= (now / usual).max() < 1.01
        assert shape[:, 2].min() == pytest.approx(thing.rest_shape[0, 2])
        assert thing.is_rope or cloth.coverage(shape, thing.rest_shape, thing.elements) < 0.85
        assert not is_done(task, truth)
    assert np.std(starts, axis=0)[:, :2].mean() > 0.03
    again = plant_for(stand, Options("test_stand", task=name))
    again.reset()
    assert np.array_equal(GroundTruth(again).vertices(task.thing), starts[0])


def test_a_users_flexes_are_scattered_and_judged_even_from_a_copy(stand, world):
    plant = scattered(stand, world, "{cord: {yaw_degrees: 90, bend_degrees: 40}, sponge: {x: 0.2}}")
    truth, copy = GroundTruth(plant), Plant(stand, world)
    cord, sponge = (truth.vertices(n) - truth.deformables[n].rest_shape for n in ("cord", "sponge"))
    assert not cord[-1].any()
    assert np.linalg.norm(cord[0]) > 0.02
    assert rope.length(truth.vertices("cord")) == pytest.approx(0.4)
    assert sponge == pytest.approx(np.tile([sponge[0, 0], 0, 0], (27, 1)))
    assert sponge[0, 0] != 0
    seen = GroundTruth(copy)
    for tick in range(150):
        plant.step(plant.holding_home())
        copy.pose_as(SceneState(plant.time, plant.data.qpos.copy()))
        if tick == 20:
            assert list(Predicates(at_rest=True).unmet("line", seen)) == ["not at rest"]
    lying = Predicates(on="floor", spread=0.95, folded=False, at_rest=True, let_go=True)
    assert not list(lying.unmet("mat", seen))
    assert not list(Predicates(on="mat", near="mat").unmet("cup", seen))
    assert list(Predicates(on="cup").unmet("mat", seen)) == ["not on the cup"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"success": "{matt: {at_rest: true}}"}, "body or flex 'matt'.*'mat'"),
        ({"success": "{mat: {knotted: true}}"}, "'knotted' is for a rope, which 'mat' is not"),
        ({"success": "{cup: {folded: false}}"}, "'folded' is for a cloth, which 'cup' is not"),
        ({"success": "{cord: {upright: true}}"}, "'upright' is for a body"),
        ({"success": "{mat: {spread: 85}}"}, "spread.*less than or equal to 1"),
        ({"success": "{cup: {in: mat}}"}, "body or site 'mat'"),
        ({"scatter": "{cord: {fold: [0.1, 0.2]}}"}, "'fold' is for a cloth"),
        ({"scatter": "{mat: {bunch: [10, 20]}}"}, "from 0 to 0.7"),
        ({"scatter": "{cord: {x: 0.1}}"}, "can turn but not shift"),
        ({"scatter": "{line: {yaw_degrees: 5}}"}, "pin one point at most"),
    ],
)
def test_what_a_thing_cannot_do_is_refused(stand, world, keys, cause):
    with pytest.raises(AtlasError, match=f"world.yaml.*{cause}"):
        scattered(stand, world, **keys)


def test_a_flex_inside_the_robot_is_refused(stand, tmp_path):
    (path := tmp_path / "world.xml").write_text(WORLD.replace('pos="1 0 0"', 'pos="0 0 1.4"'))
    with pytest.raises(AtlasError, match="the flex 'mat' overlaps the robot's torso"):
        Plant(stand, str(path))


def test_a_script_reads_pushes_and_places_a_flex(world):
    with simulate("test_stand", scene=world) as robot:
        sim = robot.sim
        robot.sleep(0.2)
        forces = {(first, second): force for first, second, force in sim.contacts()}
        assert forces["world", "mat"] == pytest.approx(1.1 * 9.81, rel=0.05)
        assert forces["cup", "mat"] == pytest.approx(0.1 * 9.81, rel=0.05)
        sim.place("mat", (2, 0, 1), (1, 1, 0, 0))
        assert sim.pose("mat").position == pytest.approx([2, 0, 1])
        assert sim.vertices("mat")[:, 1] == pytest.approx(0)
        sim.push([0.5, 0, 0], "mat")
        began = sim.time
        robot.sleep(0.1)
        falling = -9.81 * (sim.time - began)
        assert sim.velocity("mat")[0] == pytest.approx([0.5, 0, falling], abs=0.01)
        with pytest.raises(AtlasError, match="'cord' is not loose"):
            sim.place("cord", (2, 0, 1))
        with pytest.raises(AtlasError, match="flex 'cup'"):
            sim.vertices("cup")


@pytest.mark.parametrize(("scene", "channel", "least"), [("tablecloth", 0, 500), ("rope", 2, 40)])
def test_a_camera_sees_it_where_it_is(stand, scene, channel, least):
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")
    plant = Plant(stand, scene)
    plant.data.joint("neck_pitch").qpos = 0.9
    (thing,), columns = GroundTruth(plant).deformables.values(), []
    for shift in (0, 0.2):
        thing.lay_out(plant.data, thing.rest_shape + np.array([0, shift, 0]))
        pixels = camera_renderer().render(plant.model, "left", (96, 96), plant.data.qpos)
        seen = np.argwhere(pixels[..., channel] > 2.5 * pixels[..., 1])
        assert len(seen) > least
        columns.append(seen[:, 1].mean())
    assert scene == "rope" or columns[1] < columns[0] - 10


def test_the_drives_are_the_same_under_the_integrator_that_elasticity_needs(stand):
    """Small steps, steps that saturate, and plain torque, with gains that change in between."""

    def response(integrator):
        plant, rows = Plant(stand), []
        plant.model.opt.integrator = integrator
        plant.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
        plant.reset()
        for step, gain, torque in [(-0.1, 1, 0), (-1.0, 1, 0), (0, 0.3, 0), (0, 0, -0.05)]:
            setpoint = plant.holding_home()
            setpoint[POSITION] = np.clip(stand.home + step, stand.lower + 0.1, stand.upper - 0.1)
            setpoint[[KP, KD]] *= gain
            setpoint[TORQUE] = torque * stand.peak_torque
            for _ in range(150 if gain else 20):
                plant.step(setpoint)
                rows.append([plant.position, plant.torque / stand.peak_torque, plant.temperatures])
        return np.transpose(rows, (1, 0, 2))

    assert Plant(stand, "rope").model.opt.integrator == mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    usual = response(mujoco.mjtIntegrator.mjINT_IMPLICITFAST)
    angles, torques, heat = response(Plant(stand, "tablecloth").model.opt.integrator)
    assert 0 < np.abs(angles - usual[0]).max() < 0.03  # about a tick of a finger at full speed
    assert np.abs(torques - usual[1]).mean() < 0.005
    assert np.abs(torques).max() == pytest.approx(1)
    assert heat[-1] - heat[0] == pytest.approx(usual[2, -1] - usual[2, 0], rel=0.1, abs=1e-3)

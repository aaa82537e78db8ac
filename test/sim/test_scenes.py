"""Scenes as MJCF files: what they may hold, and what is refused."""

import math

import mujoco
import numpy as np
import pytest

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.loads import read_load
from atlas_sim.loads.placed import PlacedLoad
from atlas_sim.model import model_figures
from atlas_sim.plant import Plant, build_model

WEDGE = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
HILL = '<hfield name="hill" nrow="2" ncol="2" size="4 4 0.2 0.1" elevation="0 1 0 1"/>'
VALLEY = """<mesh name="valley" inertia="shell" face="0 2 1 1 2 3 2 4 3 3 4 5"
    vertex="-2 -2 .3  -2 2 .3  0 -2 0  0 2 0  2 -2 .3  2 2 .3"/>"""


@pytest.fixture(scope="module")
def stand():
    return Robot("test_stand")


def scene(folder, world, head="", encoding="utf-8"):
    text = f"<mujoco>{head}\n<worldbody>{world}</worldbody></mujoco>"
    (path := folder / "scene.xml").write_text(text, encoding=encoding)
    return str(path)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_loose_mesh_falls_on_the_added_floor(tmp_path, stand, encoding, monkeypatch, recwarn):
    (tmp_path / "meshes").mkdir()
    (tmp_path / "meshes" / "wedge.obj").write_text(WEDGE)
    head = """<compiler meshdir="meshes"/><asset><mesh file="wedge.obj"/></asset>
        <option timestep="0.02" cone="elliptic"/><keyframe><key qpos="9 9 9 1 0 0 0"/></keyframe>"""
    world = '<body name="cône" pos="1 0 0.05" euler="0 0 90"><freejoint/>'
    world += '<geom type="mesh" mesh="wedge"/></body>'
    monkeypatch.chdir(tmp_path / "meshes")
    plant = Plant(stand, scene(tmp_path, world, head, encoding))
    for _ in range(200):
        plant.step(plant.holding_home())
    position, orientation = GroundTruth(plant).frame_pose("cône")
    assert position == pytest.approx([1, 0, 0], abs=0.003)
    assert orientation == pytest.approx([math.sqrt(0.5), 0, 0, math.sqrt(0.5)], abs=0.01)
    assert plant.model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC
    assert model_figures(plant.model, stand) == model_figures(build_model(stand, "flat"), stand)
    assert not recwarn.list
    assert not list(tmp_path.rglob("MUJOCO_LOG.TXT"))


@pytest.mark.parametrize("name", ["floor", "terrain"])
def test_the_robot_starts_on_top_of_a_height_field(tmp_path, biped, name):
    world = f'<geom name="{name}" type="hfield" hfield="hill"/>'
    plant = Plant(biped, scene(tmp_path, world, f"<asset>{HILL}</asset>"))
    truth, level = GroundTruth(plant), GroundTruth(Plant(biped))
    assert truth.lowest_point("left_foot") == pytest.approx(0, abs=0.001)
    assert truth.base.position[2] == pytest.approx(level.base.position[2] + 0.1, abs=0.005)
    assert truth.standing_height == pytest.approx(level.standing_height)
    assert (plant.model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE).sum() == (name != "floor")
    plant.data.qpos[2] -= 0.5
    mujoco.mj_forward(plant.model, plant.data)
    assert truth.has_fallen()


def test_a_scene_replaces_the_floor_of_a_robots_model_and_may_reuse_its_assets_names(
    tmp_path, g1_playground
):
    robot = Robot(g1_playground / "robot.yaml")
    taken = build_model(robot, "flat").material(0).name
    head = f'<asset><material name="{taken}" rgba="0 1 0 1"/></asset>'
    world = '<geom name="floor" type="plane" size="0 0 1" pos="0 0 -0.3"/>'
    world += f'<geom name="mat" type="box" size="1 1 0.01" pos="0 0 -0.312" material="{taken}"/>'
    plant = Plant(robot, scene(tmp_path, world, head))
    plant.release()
    for _ in range(50):
        plant.step(plant.holding_home())
    assert GroundTruth(plant).links_on_floor() == set(robot.file.feet)
    assert plant.model.mat_rgba[plant.model.geom("mat").matid[0]].tolist() == [0, 1, 0, 1]


def test_a_rope_on_the_floor_is_no_fall(tmp_path, biped):
    rope = '<flexcomp name="rope" type="grid" dim="1" count="5 1 1" pos="1 0 0.009" radius="0.01"'
    rope += ' spacing="0.1 0.1 0.1"><edge equality="true"/></flexcomp>'
    plant = Plant(biped, scene(tmp_path, rope))
    assert (plant.data.contact.geom < 0).any()
    assert not GroundTruth(plant).has_fallen()
    assert GroundTruth(plant).links_on_floor() <= set(biped.file.feet)


def test_a_fixed_robot_with_legs_hangs_above_the_floor(tmp_path):
    (path := tmp_path / "fixed.yaml").write_text("extends: biped\nfloating: false")
    assert GroundTruth(Plant(Robot(path))).lowest_point("left_foot") == pytest.approx(0.02)


@pytest.mark.parametrize(
    ("world", "head", "cause"),
    [
        ('<geom type="bocks"/>', "", "cannot compile this scene.*bocks.*line 2"),
        ('<geom type="mesh" mesh="m"/>', '<asset><mesh file="m.stl"/></asset>', "m.stl"),
        ("<body><freejoint/></body>", "", "cannot compile this scene.*mass"),
        (
            '<body pos="3 0 0"><joint name="j"/><geom size="1"/></body>',
            '<actuator><motor joint="j"/></actuator>',
            "holds a robot of its own",
        ),
        ('<body name="head" pos="3 0 0"/>', "", "the robot has a body 'head' too"),
        ('<body name="crate" pos="0 0 1.3"><geom size="0.2"/></body>', "", "'crate' overlaps"),
        ('<geom name="wall" type="box" size="0.01 2 2"/>', "", "the geom 'wall' overlaps"),
    ],
)
def test_a_bad_scene_gets_one_line_that_names_the_file(tmp_path, stand, world, head, cause):
    with pytest.raises(AtlasError, match=rf"^{tmp_path}/scene.xml: [^\n]*{cause}[^\n]*$"):
        Plant(stand, scene(tmp_path, world, head))


@pytest.mark.parametrize(
    ("floor", "cause"),
    [
        ('type="plane" size="0 0 1" contype="0" conaffinity="0"', "would fall through"),
        ('type="plane" size="0 0 1" contype="2" conaffinity="2"', "would fall through"),
        ('type="box" size="1 1 0.1" pos="3 0 -0.1"', "would fall through"),
        ('type="mesh" mesh="valley"', "'floor' overlaps.*convex hull"),
    ],
)
def test_a_floor_that_would_not_bear_the_robot_is_refused(tmp_path, biped, floor, cause):
    with pytest.raises(AtlasError, match=cause):
        Plant(biped, scene(tmp_path, f'<geom name="floor" {floor}/>', f"<asset>{VALLEY}</asset>"))


def test_a_plane_where_the_floor_would_be_is_the_floor(tmp_path, biped):
    world = '<geom name="ice" type="plane" size="0 0 1" friction="0.1" priority="1"/>'
    world += '<body pos="300 0 1"><freejoint/><geom name="puck" size="0.1"/></body>'
    head = '<contact><pair geom1="ice" geom2="puck"/></contact>'
    plant = Plant(biped, scene(tmp_path, world, head))
    for _ in range(10):
        plant.step(plant.holding_home())
    plant.release()
    for _ in range(10):
        plant.step(plant.holding_home())
    assert set(plant.data.contact.friction[:, 0]) == {0.1}
    assert plant.model.vis.map.znear * plant.model.stat.extent < 0.11  # a video shows the robot


def test_what_is_no_scene_is_refused(tmp_path, stand):
    (urdf := tmp_path / "robot.urdf").write_text(stand.urdf.text)
    for name, cause in [(urdf, "not an MJCF"), ("x.xml", "no such file"), ("stol", "'stool'")]:
        with pytest.raises(AtlasError, match=cause):
            Plant(stand, str(name))


@pytest.mark.parametrize("name", ["fridge", "workshop_fridge"])
def test_the_scenes_fridge_is_the_average_of_the_trials(biped, name):
    def physics(model, name):
        body, geom, option = model.body(name), model.geom(name), model.opt
        contact = geom.size, geom.friction, geom.solref, geom.solimp, geom.priority
        return np.r_[body.mass, body.inertia, *contact, option.cone, option.noslip_iterations]

    trial = build_model(biped, "flat", PlacedLoad.average(read_load("fridge")).build)
    assert physics(build_model(biped, name), "fridge") == pytest.approx(physics(trial, "prop"))

"""Ground that is not level: the scene `rough`, and what must work on it."""

import math

import mujoco
import numpy as np
import pytest

from atlas_core.msgs import topics
from atlas_core.msgs.task_command import Proprioception, command_columns
from atlas_core.robot import Robot
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.model import lowest_point
from atlas_sim.plant import Plant
from atlas_sim.scenes.terrain import GROUND, add_ramp
from atlas_stack.lockstep import Lockstep


def ground_along(plant, bearing, distances):
    """The ground's heights, by MuJoCo's own rays from below the robot's arms."""
    down, hit = np.array([0, 0, -1.0]), np.empty(1, np.int32)
    points = np.outer(distances, [math.cos(bearing), math.sin(bearing), 0]) - 0.5 * down
    return 0.5 - np.array(
        [mujoco.mj_ray(plant.model, plant.data, p, down, None, True, -1, hit) for p in points]
    )


def test_rough_ground_begins_at_once_goes_far_and_has_no_cliff(biped):
    plant, distances = Plant(biped, "rough", seed=1), np.arange(0.4, 52, 0.01)
    steepest = 0
    for bearing in np.arange(6) * 1.1:
        heights = ground_along(plant, bearing, distances)
        jumps = np.abs(np.diff(heights))
        assert heights[distances < 0.7].max() > 0.005
        assert np.ptp(heights[(distances > 22) & (distances < 30)]) > 0.02
        assert jumps.max() < 0.0801
        assert heights[-1] == pytest.approx(0)
        slopes = jumps[1:][np.abs(np.diff(jumps)) < 1e-9] / 0.01
        steepest = max(steepest, math.degrees(math.atan(slopes.max())))
    assert 12 < steepest <= 15.001
    terrain = plant.model.geom_bodyid == plant.model.body(GROUND).id
    assert 0.25 <= plant.model.geom_friction[terrain, 0].min() < 0.4
    assert not GroundTruth(plant).has_fallen()
    other = ground_along(Plant(biped, "rough", seed=2), bearing, distances[:500])
    assert np.abs(other - heights[:500]).max() > 0.05


def test_a_model_that_collides_through_pairs_stands_on_terrain(g1_playground):
    def platform(spec):
        add_ramp(spec, np.array([-3, -2, 2, 3]), math.atan(0.1))

    plant = Plant(Robot(g1_playground / "robot.yaml"), edit_spec=platform)
    truth = GroundTruth(plant)
    plant.release()
    plant.data.qpos[2] += 0.1
    for _ in range(100):
        plant.step(plant.holding_home())
    assert truth.links_on_floor() == set(plant.robot.file.feet)
    soles = [lowest_point(plant.data, plant.robot, foot) for foot in plant.robot.file.feet]
    assert soles == pytest.approx([0.1, 0.1], abs=0.005)
    assert truth.height(truth.base.position) == pytest.approx(truth.base.position[2] - 0.1)


@pytest.mark.parametrize("rise", [0, 0.12])
def test_odom_climbs_with_the_ground_and_targets_stay_above_it(biped_stack, rise):
    def terraces(spec):
        ground = spec.worldbody.add_body(name=GROUND)
        for i in range(3 * bool(rise)):
            size, middle = [10, 10, rise * (i + 1) / 3], [10.6 + 0.7 * i, 0, 0]
            ground.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, size=size, pos=middle)

    run, robot = Lockstep(biped_stack, edit_spec=terraces), biped_stack.robot
    columns = command_columns(robot)
    measured = Proprioception(robot, columns, run.bus)
    run.start("walk")
    for step in range(65):
        run.send_velocity(np.array([0.8 * (step < 50), 0, 0]))
        run.run(0.1)
    truth, estimate = run.truth, run.bus.latest[topics.ODOMETRY.name]
    assert not truth.has_fallen()
    assert truth.pose("left_foot").position[2] == pytest.approx(rise, abs=0.01)
    assert truth.lowest_point("left_foot") == pytest.approx(0, abs=0.01)
    # A foot that rocks over an edge hides that step from it.
    assert estimate.position[2] == pytest.approx(truth.base.position[2], abs=0.005 + 0.45 * rise)
    assert measured.row()[columns.poses["left_foot"]][2] == pytest.approx(0, abs=0.01)

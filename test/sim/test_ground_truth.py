"""What counts as a fall, for every judge."""

import mujoco
import pytest
from transforms3d.euler import euler2quat

from atlas_core.robot import Robot
from atlas_sim.ground_truth import MAX_BENT_TILT, GroundTruth
from atlas_sim.plant import Plant


@pytest.mark.parametrize(
    ("pitch", "falls"), [(1.0, (False, False)), (1.1, (True, False)), (2.1, (True, True))]
)
def test_a_steep_tilt_is_a_fall_before_anything_touches_the_floor(biped, pitch, falls):
    plant = Plant(biped)
    plant.data.qpos[2:7] = 3.0, *euler2quat(0, pitch, 0)
    mujoco.mj_forward(plant.model, plant.data)
    truth = GroundTruth(plant)
    assert (truth.has_fallen(), truth.has_fallen(MAX_BENT_TILT)) == falls


def test_a_hand_on_the_floor_is_a_fall(biped):
    def add_tip(spec):
        spec.body("left_palm").add_geom(size=[0.01, 0, 0], name="tip", mass=0)

    plant = Plant(biped, edit_spec=add_tip)
    truth, tip = GroundTruth(plant), plant.model.geom("tip").id
    assert not truth.has_fallen()
    plant.data.geom_xpos[tip, 2] = 0.0
    plant.model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
    mujoco.mj_collision(plant.model, plant.data)
    assert truth.fall() == "fell on its left_palm"


def test_a_robot_on_a_stand_cannot_fall():
    assert not GroundTruth(Plant(Robot("test_stand"))).has_fallen()

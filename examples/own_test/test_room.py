"""Tests of a behavior in a scene of one's own. Run them with `pytest`."""

import pytest

from atlas_bringup.scripting import SimulatedClient

pytestmark = pytest.mark.atlas("biped", scene="room.xml")


def test_it_crosses_the_sill(atlas_robot: SimulatedClient) -> None:
    atlas_robot.start("walk")
    atlas_robot.go_to(1.5, 0.0, 0.0)
    position, _ = atlas_robot.sim.pose("pelvis")
    assert position[:2] == pytest.approx([1.5, 0.0], abs=0.2)
    assert not atlas_robot.sim.has_fallen()


def test_it_takes_a_shove_while_it_crouches(atlas_robot: SimulatedClient) -> None:
    atlas_robot.start("walk")
    atlas_robot.set_height(0.8)
    atlas_robot.sleep(1.0)
    atlas_robot.sim.push([0, -30, 0])  # N·s to its right
    atlas_robot.sleep(2.0)
    assert atlas_robot.sim.pose("pelvis").position[2] == pytest.approx(0.8, abs=0.05)
    assert atlas_robot.status()["faults"] == {}


@pytest.mark.atlas(seed=3)
def test_it_stops_short_of_a_box(atlas_robot: SimulatedClient) -> None:
    atlas_robot.sim.place("box", [1.1, 0.1, 0.1])
    atlas_robot.start("walk")
    touched = set()
    for _ in range(150):
        atlas_robot.drive((0.4, 0.0, 0.0))
        atlas_robot.sleep(0.02)
        touched |= {first for first, second, _ in atlas_robot.sim.contacts() if second == "box"}
    assert touched == {"world"}
    assert 0.3 < atlas_robot.sim.pose("pelvis").position[0] < 0.7
    assert not atlas_robot.sim.has_fallen()

"""Mistakes about drivers give one message before anything starts."""

import sys

import pytest
from hardware_rig import robot_file

from atlas_control.hardware.registry import load_driver
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_core.wire.unitree_settings import read_settings
from atlas_sim.emulators.__main__ import main as emulator
from atlas_stack.options import Options
from atlas_stack.preflight import preflight


@pytest.fixture(scope="module")
def motors():
    return list(Robot("test_stand").joints)


def check(folder, driver, interface="", **settings):
    robot = robot_file(folder, "test_stand", drivers={driver: settings} if settings else {})
    preflight(Options(robot=str(robot), driver=driver, interface=interface))


def test_there_is_no_default_driver_and_the_known_ones_are_listed(tmp_path, biped):
    with pytest.raises(AtlasError, match=r"no default driver.*ros2_control, unitree"):
        load_driver("", biped, "")
    with pytest.raises(AtlasError, match=r"unknown driver 'can'.*ros2_control, unitree"):
        check(tmp_path, "can")


@pytest.mark.parametrize(
    ("interface", "changes", "message"),
    [
        ("", {}, "needs --interface"),
        ("nowhere9", {}, "unknown network interface 'nowhere9'"),
        ("lo", {"variant": 5}, "did you mean 'variants'"),
        ("lo", {"motors": ["left_elbow"]}, "must be in one slot, and is in 0"),
        ("lo", {"motors": ["left_elbo"]}, "did you mean 'left_elbow'"),
        ("lo", {"estop": ["Z"]}, "unknown button 'Z'"),
        ("lo", {"dead_man": []}, "dead_man"),
    ],
)
def test_unitree_refuses(tmp_path, motors, interface, changes, message):
    with pytest.raises(AtlasError, match=message):
        check(tmp_path, "unitree", interface, **{"motors": motors, "variants": [5], **changes})


def test_unitree_needs_its_settings(tmp_path):
    with pytest.raises(AtlasError, match="this key is required, with the robot"):
        check(tmp_path, "unitree", "lo")


def test_a_recognized_unitree_robot_needs_no_list_of_motors(outside_data, tmp_path):
    model = outside_data / "robots" / "g1" / "g1_29dof_rev_1_0.urdf"
    (tmp_path / "g1.yaml").write_text(f"extends: unitree_g1\nmodel: {model}\n")
    robot = Robot(tmp_path / "g1.yaml")
    listed = robot.file.drivers["unitree"].pop("motors")
    assert read_settings(robot)[0].motors == listed


def test_unitree_names_its_extra(tmp_path, motors, monkeypatch):
    monkeypatch.setitem(sys.modules, "cyclonedds", None)
    monkeypatch.delitem(sys.modules, "atlas_core.wire.unitree_dds", raising=False)
    with pytest.raises(AtlasError, match="pip install 'cyclonedds"):
        check(tmp_path, "unitree", "lo", motors=motors, variants=[5])


def test_unitrees_checks_cannot_be_turned_off_on_a_real_network(tmp_path, motors, monkeypatch):
    monkeypatch.setattr("socket.if_nameindex", lambda: [(1, "lo"), (2, "nowhere9")])
    with pytest.raises(AtlasError, match="only with --interface lo"):
        check(tmp_path, "unitree", "nowhere9", motors=motors, variants=[5], simulator=True)


@pytest.mark.parametrize(
    ("interface", "settings", "message"),
    [
        ("lo", {}, "takes no --interface"),
        ("", {"command": "torque"}, "'position' or 'effort'"),
        ("", {"states": "/joint_states"}, "publishes a topic of this name itself"),
        ("", {"controllers": {"arms": "position"}}, "/joint_states.*--namespace atlas"),
        ("", {"controllers": {"arms": "effort"}, "command": "effort"}, "takes the place of"),
        ("", {"controllers": {"my arms": "effort"}}, "not the name of a ROS topic or node"),
        ("", {"imu": "my imu"}, "not the name of a ROS topic"),
    ],
)
def test_ros2_control_refuses(tmp_path, interface, settings, message):
    with pytest.raises(AtlasError, match=message):
        check(tmp_path, "ros2_control", interface, **settings)


@pytest.mark.parametrize("protocol", ["unitree", "ros2_control"])
def test_an_emulator_runs_on_loopback_only(protocol, capsys):
    assert emulator([protocol, "no_such_robot.yaml", "--interface", "nowhere9"]) == 2
    assert "runs on 'lo' only" in capsys.readouterr().err

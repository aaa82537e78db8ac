"""Shipped behaviors for other robots than the built-in one."""

import shutil

import numpy as np
import pytest
from graphs import linear_policy, neck_contract

from atlas_core.errors import AtlasError
from atlas_policy import library
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack


@pytest.fixture
def rover(biped, tmp_path, monkeypatch):
    """A robot file named `rover`, for which a walker ships that also watches the neck."""
    (folder := tmp_path / "behaviors" / "rover").mkdir(parents=True)
    for path in library.SHIPPED.glob("walk*"):
        shutil.copy(path, folder.parent)
    legs = [{"name": n, "default": 0, "scale": 1, "kp": 50, "kd": 2} for n in biped.leg_joints]
    contract = neck_contract(joints=legs, watched={"neck_yaw": 0})
    linear_policy(folder / "walk.onnx", np.zeros((12, 12)), contract)
    record = "{version: 1, name: walk, robot: rover, policy: walk.onnx, balances: true}"
    (folder / "walk.yaml").write_text(record)
    monkeypatch.setattr(library, "SHIPPED", folder.parent)
    (robot := tmp_path / "rover.yaml").write_text("extends: biped\nname: rover\n")
    return robot


def folders(**options):
    """Of the policy node's first policy, and of the standby's."""
    loaded = Stack(Options(**options)).loaded.values()
    return [each[0].policy.path.parent.name if each else None for each in loaded]


def test_a_simulated_robot_gets_its_own_walker_and_standby(rover):
    assert folders(robot=str(rover)) == ["rover", "rover"]
    assert folders() == ["behaviors", "behaviors"]


def test_through_a_driver_it_runs_only_when_named(rover):
    real = {"robot": str(rover), "driver": "unitree"}
    assert folders(**real) == [None, None]
    assert folders(**real, policy=("walk",)) == ["rover", None]
    assert folders(**real, standby="walk") == [None, "rover"]


def test_a_variant_that_it_does_not_fit_gets_none_and_is_told_why(rover, caplog):
    rover.write_text(rover.read_text() + "locked_joints: [neck_yaw]\n")
    assert not any(preflight(Options(robot=str(rover))).loaded.values())
    assert "the shipped 'walk' does not fit" in caplog.text
    with pytest.raises(AtlasError, match=r"'walk' does not fit .* joint 'neck_yaw'"):
        Stack(Options(robot=str(rover), policy=("walk",)))

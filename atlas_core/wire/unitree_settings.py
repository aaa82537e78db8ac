"""What a robot file says under `drivers: {unitree: ...}`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator

from atlas_core.arrays import Indices
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Record, parse
from atlas_core.robot import Robot
from atlas_core.robot.unitree_motors import recognise
from atlas_core.wire.unitree import BUTTONS, SLOTS


def button_mask(names: Iterable[str]) -> int:
    """The bits of these buttons in the remote's state."""
    mask = 0
    for name in names:
        if name not in BUTTONS:
            raise ValueError(unknown("button", name, BUTTONS))
        mask |= 1 << BUTTONS.index(name)
    return mask


class UnitreeSettings(Record):
    """The keys under `drivers.unitree`."""

    motors: list[str | None] = Field(max_length=SLOTS)  # the joint in each slot, or null
    variants: list[int] = Field(min_length=1)  # the values of mode_machine that the file describes
    domain: int = Field(0, ge=0, le=232)  # of DDS
    estop: list[str] = Field(["L2", "B"], min_length=1)  # buttons, pressed together
    dead_man: list[str] = Field(["R1"], min_length=1)  # held, for the sticks to count
    # Forward and sideways (m/s) and turn (rad/s), at full stick.
    stick_speeds: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0.6, 0.3, 0.8)
    simulator: bool = False  # unitree_mujoco, which has no CRC and no motion switcher

    @field_validator("estop", "dead_man")
    @classmethod
    def _known_buttons(cls, names: list[str]) -> list[str]:
        button_mask(names)
        return names


@dataclass(frozen=True)
class MotorMap:
    """The joints that have a motor slot, as indices into `robot.joints`, and the slot of each."""

    joints: Indices
    slots: Indices


def read_settings(robot: Robot) -> tuple[UnitreeSettings, MotorMap]:
    """The checked settings. Only fingers may lack a slot, since hands have a bus of their own."""
    where = f"{robot.path}: drivers.unitree"
    if "unitree" not in robot.file.drivers:
        raise AtlasError(
            f"{where}: this key is required, with the robot's `variants` "
            "(see docs/reference/unitree.md). `atlas robot init` gives a G1 its own"
        )
    known = recognise(robot.urdf)
    usual = {"motors": known.motors} if known else {}
    settings = parse(UnitreeSettings, usual | robot.file.drivers["unitree"], where)
    for name in settings.motors:
        if name is not None and name not in robot.joints:
            raise AtlasError(f"{where}: motors: {unknown('joint', name, robot.joints)}")
    for joint in robot.joints:
        count = settings.motors.count(joint)
        if count > 1 or (count == 0 and joint not in (*robot.finger_joints, *robot.urdf.passive)):
            hint = "" if count else "; only the joints below a link of `hands` may be in none"
            raise AtlasError(
                f"{where}: motors: '{joint}' must be in one slot, and is in {count}{hint}"
            )
    driven = [joint for joint in robot.joints if joint in settings.motors]
    slots = np.array([settings.motors.index(joint) for joint in driven], np.intp)
    return settings, MotorMap(robot.indices(driven), slots)

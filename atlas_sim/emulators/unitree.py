"""A Unitree humanoid, with its built-in controller and its remote."""

import json

import numpy as np

from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.bus import unread
from atlas_core.msgs.types import ImuSample, JointState
from atlas_core.robot import Robot
from atlas_core.wire import unitree
from atlas_core.wire.link import Link
from atlas_core.wire.unitree import Request, Response
from atlas_core.wire.unitree_settings import button_mask, read_settings
from atlas_sim.emulators.emulator import Emulator

UNKNOWN_API = 3203  # the status with which Unitree's servers refuse a call
REMOTE_HEADER = (0x55, 0x51)  # not zero, so that a remote at rest is heard


class UnitreeEmulator(Emulator):
    """Speaks Unitree's protocol. On order, it fakes heat, errors, frozen joints, a lost remote."""

    def __init__(self, robot: Robot, link: Link) -> None:
        super().__init__(robot)
        settings, motors = read_settings(robot)
        self._motors, self._joints, self._slots = settings.motors, motors.joints, motors.slots
        self.variant = settings.variants[0]
        self.built_in_controller = "ai"  # until it is released, commands are refused
        self._buttons, self._sticks = 0, (0.0, 0.0, 0.0, 0.0)
        self._remote_on = True
        self._heated: dict[int, list[int]] = {}  # by slot: °C of the casing and the winding
        self._frozen: dict[int, tuple[float, ...]] = {}  # by slot: position, velocity and torque
        self._state = unitree.STATE_FRAME.blank()
        self._state["motor_state"]["mode"][self._slots] = 1
        self._commands, self._requests = map(link.reader, (unitree.COMMANDS, unitree.REQUESTS))
        self._send_state, self._send_battery, self._send_response = map(
            link.publisher, (unitree.STATES, unitree.BATTERY, unitree.RESPONSES)
        )
        self._orders |= {
            "press": self._press,
            "sticks": self._move_sticks,
            "remote": self._switch_remote,
            "heat": self._heat,
            "error": self._set_error,
            "freeze": self._freeze,
        }

    def _listen(self) -> None:
        for request in map(Request.decode, unread(self._requests)):
            self.received += 1
            if request.api == unitree.RELEASE_MODE:
                self.built_in_controller = ""
            code = 0 if request.api in (unitree.CHECK_MODE, unitree.RELEASE_MODE) else UNKNOWN_API
            text = json.dumps({"name": self.built_in_controller})
            self._send_response(Response(request.id, request.api, code, text).encode())
        if (data := self._commands()) is not None:
            self.received += 1
            self.refused += not self._take(data)

    def _take(self, data: bytes) -> bool:
        try:
            command = unitree.COMMAND_FRAME.decode(data)
        except AtlasError:
            return False
        motors = command["motor_cmd"][self._slots]
        setpoint = np.array([motors[field] for field in ("q", "dq", "tau", "kp", "kd")], float)
        modes = command["mode_pr"], command["mode_machine"]
        understood = modes == (unitree.PITCH_ROLL, self.variant) and np.isfinite(setpoint).all()
        if self.built_in_controller or not understood:
            return False
        self.setpoint = self.setpoint.copy()  # fingers in no slot stay damped
        self.setpoint[:, self._joints] = setpoint * (motors["mode"] == 1)
        return True

    def _report(self, state: JointState, imu: ImuSample) -> None:
        record, joints, slots = self._state, self._joints, self._slots
        record["mode_machine"], record["tick"] = self.variant, round(1000 * state.stamp) % 2**32
        motors, inertial = record["motor_state"], record["imu_state"]
        motors["q"][slots], motors["dq"][slots] = state.position[joints], state.velocity[joints]
        motors["tau_est"][slots] = state.torque[joints]
        motors["temperature"][slots, unitree.CASING] = self.plant.robot.file.ambient_temperature
        motors["temperature"][slots, unitree.WINDING] = self.plant.temperatures[joints]
        for slot, degrees in self._heated.items():
            motors["temperature"][slot] = degrees
        for slot, last in self._frozen.items():
            motors["q"][slot], motors["dq"][slot], motors["tau_est"][slot] = last
        inertial["quaternion"], inertial["gyroscope"] = imu.orientation, imu.angular_velocity
        inertial["accelerometer"] = imu.acceleration
        remote = record["wireless_remote"]
        unitree.REMOTE.pack_into(remote, 0, self._buttons, *self._sticks)
        remote[:2] = REMOTE_HEADER
        remote *= self._remote_on
        self._send_state(unitree.STATE_FRAME.encode(record))

    def _report_charge(self, charge: float) -> None:
        battery = np.zeros((), unitree.BATTERY_STATE)
        battery["soc"] = round(100 * charge)
        self._send_battery(battery.tobytes())

    def _press(self, buttons: list[str]) -> None:
        try:
            self._buttons = button_mask(buttons)
        except ValueError as error:
            raise AtlasError(str(error)) from None

    def _move_sticks(self, words: list[str]) -> None:
        try:
            left_x, left_y, right_x = np.clip(np.array(words, float), -1, 1)
        except ValueError:
            raise AtlasError("sticks takes three numbers: left x, left y and right x") from None
        self._sticks = left_x, right_x, 0.0, left_y

    def _switch_remote(self, words: list[str]) -> None:
        if words not in (["on"], ["off"]):
            raise AtlasError("remote takes on or off")
        self._remote_on = words == ["on"]

    def _heat(self, words: list[str]) -> None:
        try:
            joint, casing, winding = words
            self._heated[self._slot(joint)] = np.array([casing, winding], np.int16).tolist()
        except (ValueError, OverflowError):
            raise AtlasError("heat takes a joint, and whole °C of its casing and winding") from None

    def _set_error(self, words: list[str]) -> None:
        try:
            joint, code = words
            self._state["motor_state"]["motorstate"][self._slot(joint)] = int(code, 0)
        except (ValueError, OverflowError):
            raise AtlasError("error takes a joint and its status bits, such as 0x400") from None

    def _freeze(self, joints: list[str]) -> None:
        readings = self._state["motor_state"][["q", "dq", "tau_est"]]
        self._frozen = {slot: readings[slot].item() for slot in map(self._slot, joints)}

    def _slot(self, joint: str) -> int:
        if joint not in self._motors:
            raise AtlasError(unknown("motor", joint, filter(None, self._motors)))
        return self._motors.index(joint)

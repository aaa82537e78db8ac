"""The driver for Unitree's humanoids."""

import importlib
import os
import socket
import time

import numpy as np

from atlas_control.hardware.driver import Driver, Inertial, Reading
from atlas_control.hardware.unitree_health import UnitreeHealth
from atlas_control.hardware.unitree_switcher import release_built_in_controller
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs.types import KD, KP, POSITION, TORQUE, VELOCITY
from atlas_core.robot import Robot
from atlas_core.wire import unitree
from atlas_core.wire.link import LOOPBACK, Link
from atlas_core.wire.unitree_settings import button_mask, read_settings

FIELDS = {"q": POSITION, "dq": VELOCITY, "tau": TORQUE, "kp": KP, "kd": KD}
LISTEN_TIME = 0.1  # s for which nobody else may command the robot before we do
LAST_WORDS = 10  # copies of the final damping command, since the robot's reader may drop any
DEAD_ZONE = 0.1  # of a stick's travel
MAX_REORDERING = 100  # ms; a tick that is further back is a robot that has restarted
BATTERY_TIMEOUT = 5000  # ms of the robot's tick


class UnitreeDriver(Driver):
    """Reads `rt/lowstate` and writes `rt/lowcmd`, once the built-in controller is released."""

    def __init__(self, robot: Robot, interface: str) -> None:
        super().__init__(robot, interface)
        settings, motors = read_settings(robot)
        self._settings, self._joints, self._slots = settings, motors.joints, motors.slots
        self.unreachable = tuple(name for name in robot.joints if name not in settings.motors)
        driven = [robot.joints[joint] for joint in motors.joints]
        self._health = UnitreeHealth(driven, simulator=settings.simulator)
        unknown_row = np.full(len(robot.joints), np.nan)
        # Position, velocity, torque and temperature, as a joint without a motor slot keeps them.
        self._unread = np.array([robot.home, np.zeros_like(robot.home), unknown_row, unknown_row])
        _check_interface(interface)
        if settings.simulator and interface != LOOPBACK:
            raise AtlasError(
                f"{robot.path}: drivers.unitree: 'simulator' turns safety checks off, "
                f"so it works only with --interface {LOOPBACK}"
            )
        if os.environ.get("RMW_IMPLEMENTATION") == "rmw_cyclonedds_cpp":
            raise AtlasError(
                "the unitree driver brings its own Cyclone DDS, and two in a process can crash; "
                "set RMW_IMPLEMENTATION=rmw_fastrtps_cpp"
            )
        self._dds = importlib.import_module("atlas_core.wire.unitree_dds")  # it needs an extra
        self.source = f"on '{interface}' in DDS domain {settings.domain}; is the robot on?"
        self._estop, self._dead_man = button_mask(settings.estop), button_mask(settings.dead_man)
        self._command = unitree.COMMAND_FRAME.blank()
        self._command["mode_pr"] = unitree.PITCH_ROLL
        self._command["motor_cmd"]["mode"][self._slots] = 1  # enabled
        self._tick: int | None = None
        self._charge: float | None = None
        self._charge_tick = 0

    def connect(self, ros: Link) -> None:
        self._link: Link = self._dds.UnitreeLink(self.interface, self._settings.domain)
        self._states = self._link.reader(unitree.STATES)
        self._batteries = self._link.reader(unitree.BATTERY)
        self._rivals = self._link.reader(unitree.COMMANDS)

    def read(self, timeout: float) -> Reading | None:
        self._link.wait(unitree.STATES, timeout)
        if (data := self._states()) is None:
            return None
        state = unitree.STATE_FRAME.decode(data, check_crc=not self._settings.simulator)
        variant, tick = int(state["mode_machine"]), int(state["tick"])
        self._check_variant(variant)
        self._check_tick(tick)
        self._command["mode_machine"] = variant  # the robot ignores a command without it
        motors, imu = state["motor_state"][self._slots], state["imu_state"]
        rows, windings = self._unread.copy(), motors["temperature"][:, unitree.WINDING]
        rows[:, self._joints] = motors["q"], motors["dq"], motors["tau_est"], windings
        position, velocity, torque, temperatures = rows
        remote = state["wireless_remote"].tobytes()
        inertial = (imu[key].astype(float) for key in ("quaternion", "gyroscope", "accelerometer"))
        buttons, left_x, right_x, _, left_y = unitree.REMOTE.unpack(remote)
        sticks = left_y, -left_x, -right_x
        touched = buttons != 0 or max(map(abs, sticks)) > DEAD_ZONE
        faults, warning = self._health.check(motors, remote, tick, touched=touched)
        steering = buttons & self._dead_man == self._dead_man
        return Reading(
            position,
            velocity,
            torque,
            Inertial(*inertial),
            temperatures=temperatures,
            charge=self._read_charge(tick),
            estop=buttons & self._estop == self._estop,
            sticks=self._velocity(np.array(sticks)) if steering else None,
            warning=warning,
            faults=faults,
        )

    def take_control(self) -> None:
        if not self._settings.simulator:
            release_built_in_controller(self._link)
        self._send = self._link.publisher(unitree.COMMANDS)
        time.sleep(LISTEN_TIME)  # for commands that were under way
        self._rivals()
        self._link.wait(unitree.COMMANDS, LISTEN_TIME)
        if self._rivals() is not None:
            raise AtlasError(f"another program is sending {unitree.COMMANDS.name}; stop it first")

    def write(self, setpoint: Floats) -> None:
        motors, driven = self._command["motor_cmd"], setpoint[:, self._joints]
        for field, row in FIELDS.items():
            motors[field][self._slots] = driven[row]
        self._send(unitree.COMMAND_FRAME.encode(self._command))

    def let_go(self, damping: Floats) -> None:
        for _ in range(LAST_WORDS):
            self.write(damping)
            time.sleep(self.robot.period)

    def _check_variant(self, variant: int) -> None:
        expected = self._settings.variants
        if variant not in expected and not (self._settings.simulator and variant == 0):
            raise AtlasError(
                f"it is variant {variant} (mode_machine), and {self.robot.path} "
                f"describes variant {' or '.join(map(str, expected))}"
            )

    def _check_tick(self, tick: int) -> None:
        if self._settings.simulator and tick == 0:
            return  # Unitree's Python simulator does not count
        if self._tick is not None and (self._tick - tick) % 2**32 <= MAX_REORDERING:
            raise AtlasError(f"a state is stale: its tick is {tick}, after {self._tick}")
        self._tick = tick

    def _read_charge(self, tick: int) -> float | None:
        if (data := self._batteries()) and len(data) == unitree.BATTERY_STATE.itemsize:
            percent = np.frombuffer(data, unitree.BATTERY_STATE)[0]["soc"]
            self._charge, self._charge_tick = int(percent) / 100, tick
        return self._charge if (tick - self._charge_tick) % 2**32 < BATTERY_TIMEOUT else None

    def _velocity(self, sticks: Floats) -> Floats:
        if not np.isfinite(sticks).all():
            return np.zeros(3)
        travel = np.clip((np.abs(sticks) - DEAD_ZONE) / (1 - DEAD_ZONE), 0, 1)
        return np.sign(sticks) * travel * self._settings.stick_speeds


def _check_interface(interface: str) -> None:
    present = [name for _, name in socket.if_nameindex()]
    if not interface:
        raise AtlasError(
            "the unitree driver needs --interface, the network interface that leads to the robot; "
            f"this machine has: {', '.join(present)}"
        )
    if interface not in present:
        raise AtlasError(unknown("network interface", interface, present))

"""The speed sweeps, chirps and steps that one joint is put through, and their bounds."""

import math
from dataclasses import dataclass

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_sim.model import joint_addresses, robot_spec

RATE = 50.0  # Hz, of the targets
SWEEP_TIME, CHIRP_TIME, STEP_TIME, STEPS = 6.0, 4.0, 0.25, 16  # s, s, s each, and how many
SWEEP_FREQUENCIES, CHIRP_FREQUENCIES = (0.2, 1.2), (0.7, 6.0)  # Hz
APPROACH_TIME, REST_TIME = 1.0, 0.5  # s
MAX_SWING = 0.8  # rad either side of the middle, at full effort
MIN_ROOM, CLEARANCE, PROBE = 0.2, 0.15, 0.05  # rad: needed, kept from obstacles, between looks
TOP_SPEED = 0.9  # of no-load speed; the limiter lets little torque through beyond it
OVERSHOOT_ROOM = 0.5  # of the swing: a step from one side to the other may overshoot by half
OVERDRIVE = 1.5  # of peak torque, which a step asks for at full effort, to find the limit
STIFFEST = 0.4  # of inertia / period, for kd; chatter begins at 2
FLYWHEEL = 1.0  # armatures: a joint without end stops that turns less than this is spun


@dataclass(frozen=True)
class Programme:
    joint: str
    spins: bool  # its targets are velocities, and else positions
    kd: float  # N·m·s/rad
    targets: Floats  # at RATE

    @property
    def duration(self) -> float:
        return len(self.targets) / RATE


class Planner:
    """One joint moves at a time, from the home pose, with the base held still."""

    def __init__(self, robot: Robot) -> None:
        self._robot, self._model = robot, robot_spec(robot).compile()
        self._data = mujoco.MjData(self._model)
        self._positions, dofs = joint_addresses(self._model, robot.joints)
        self._touching_at_home = self._touching(robot.home)
        unit, column = np.eye(self._model.nv), np.empty(self._model.nv)
        self._inertia = np.empty(len(dofs))  # kg·m², armature included
        for i, dof in enumerate(dofs):
            mujoco.mj_mulM(self._model, self._data, column, unit[dof])
            self._inertia[i] = column[dof]

    def telling_joints(self) -> list[str]:
        """For each type of drive: a heavy joint shows its torque, and a light one its rotor."""
        robot, chosen = self._robot, list[str]()
        rows = robot.by_joint(robot.file.joints)
        for kind in robot.file.actuators:
            joints = [i for i, name in enumerate(robot.joints) if rows[name].actuator == kind]
            joints.sort(key=lambda i: self._inertia[i])
            spun = next((i for i in joints if self._spins(i)), None)
            roomy = [i for i in joints if robot.kp[i] > 0 and np.ptp(self._room(i)) > MAX_SWING]
            picks = [*roomy[-1:], *(roomy[:1] if spun is None else [spun])]
            chosen += [robot.joints[i] for i in picks]
        return list(dict.fromkeys(chosen))

    def programme(self, joint: str, effort: float) -> Programme:
        """`effort` is the share of peak torque, top speed and free travel that it aims to use."""
        robot = self._robot
        (i,) = robot.indices([joint]).tolist()
        if self._spins(i):
            # A drive meets its speed limit only if its demand falls more steeply than that does.
            slope = robot.peak_torque[i] / (robot.no_load_speed[i] - robot.corner_speed[i])
            kd = max(robot.kd[i], effort * min(slope, STIFFEST * self._inertia[i] / robot.period))
            return Programme(joint, True, kd, self._velocities(i, effort, kd))
        if robot.kp[i] == 0:
            raise AtlasError(f"'{joint}' has no kp to swing it with, and no room to spin")
        return Programme(joint, False, robot.kd[i], self._positions_for(i, effort))

    def _velocities(self, i: int, effort: float, kd: float) -> Floats:
        robot = self._robot
        speed = effort * TOP_SPEED * robot.no_load_speed[i]
        jump = min(_step_torque(robot.peak_torque[i], effort) / kd, speed)
        ramp = speed * np.interp(_clock(SWEEP_TIME / 2) / SWEEP_TIME, [0, 0.25, 0.5], [0, 1, 0])
        # It never turns round in the chirp, so that friction keeps its sign as the load varies.
        wave = min(jump / 2, speed / 4) * np.sin(_phase(CHIRP_TIME, CHIRP_FREQUENCIES)[0])
        way_up = np.arange(jump, speed - jump, jump).tolist()
        steps = [*way_up, *[speed - jump, speed] * (STEPS // 4), speed - jump, *way_up[::-1], 0]
        rise = np.linspace(0, speed / 2, round(REST_TIME * RATE))
        forwards = np.concatenate([ramp, rise, speed / 2 + wave, rise[::-1], _held(steps)])
        return np.concatenate([forwards, -forwards])

    def _positions_for(self, i: int, effort: float) -> Floats:
        robot, (lowest, highest) = self._robot, self._room(i)
        if highest - lowest < MIN_ROOM:
            raise AtlasError(
                f"'{robot.joints[i]}' has under {MIN_ROOM:g} rad of free travel from the home pose"
            )
        swing = effort * min(MAX_SWING, (highest - lowest) / 2)
        middle = float(np.clip(0.0, lowest + swing, highest - swing))
        kp, kd, inertia = robot.kp[i], robot.kd[i], self._inertia[i]
        torque, speed = effort * robot.peak_torque[i], effort * TOP_SPEED * robot.no_load_speed[i]

        def amplitude(hertz: Floats) -> Floats:
            """As much as keeps the joint's response within all three bounds."""
            rate = math.tau * hertz
            gain = kp / np.hypot(kp - inertia * rate**2, kd * rate)
            allowed = np.minimum(np.minimum(torque / (inertia * rate**2), speed / rate), swing)
            return np.minimum(allowed / gain, min(swing, torque / kp))

        phase, hertz = _phase(SWEEP_TIME, SWEEP_FREQUENCIES)
        sweep = np.arcsin(np.sin(phase)) / (math.pi / 2) * amplitude(hertz)
        phase, hertz = _phase(CHIRP_TIME, CHIRP_FREQUENCIES)
        chirp = np.sin(phase) * amplitude(hertz)
        step = min(OVERSHOOT_ROOM * swing, _step_torque(robot.peak_torque[i], effort) / (2 * kp))
        steps = _held([step, step, -step, -step] * (STEPS // 4) + [0.0, 0.0])
        approach = middle * _clock(APPROACH_TIME) / APPROACH_TIME
        moves = middle + np.concatenate([sweep, chirp, _held([0.0]), steps])
        rest = np.zeros(round(REST_TIME * RATE))
        return robot.home[i] + np.concatenate([approach, moves, approach[::-1], rest])

    def _spins(self, i: int) -> bool:
        robot = self._robot
        light = robot.kp[i] == 0 or self._inertia[i] < (1 + FLYWHEEL) * robot.armature[i]
        return bool(robot.continuous[i] and light and self._free_travel(i, 1, math.tau) >= math.tau)

    def _room(self, i: int) -> tuple[float, float]:
        """How far from home it may go each way (rad)."""
        reach = 2 * MAX_SWING + CLEARANCE
        below, above = (self._free_travel(i, way, reach) - CLEARANCE for way in (-1, 1))
        return -below, above

    def _free_travel(self, i: int, direction: int, farthest: float) -> float:
        robot, pose = self._robot, self._robot.home.copy()
        for travel in np.arange(0, farthest, PROBE).tolist():
            pose[i] = robot.home[i] + direction * (travel + PROBE)
            within = robot.lower[i] <= pose[i] <= robot.upper[i]
            if not within or self._touching(pose) - self._touching_at_home:
                return travel
        return farthest

    def _touching(self, pose: Floats) -> set[tuple[int, ...]]:
        self._data.qpos[self._positions] = pose
        mujoco.mj_fwdPosition(self._model, self._data)
        bodies = self._model.geom_bodyid[self._data.contact.geom]
        return {tuple(pair) for pair in bodies.tolist() if all(pair)}  # body 0 is the world


def _step_torque(peak: float, effort: float) -> float:
    return peak * (OVERDRIVE if effort == 1 else effort)


def _clock(duration: float) -> Floats:
    return np.arange(round(duration * RATE)) / RATE


def _phase(duration: float, frequencies: tuple[float, float]) -> tuple[Floats, Floats]:
    """Phase (rad) and frequency (Hz) of a geometric chirp that ends on a whole half turn."""
    hertz = np.geomspace(*frequencies, round(duration * RATE))
    phase = math.tau * np.cumsum(hertz) / RATE
    stretch = math.pi * round(phase[-1] / math.pi) / phase[-1]
    return stretch * phase, stretch * hertz


def _held(levels: list[float]) -> Floats:
    return np.repeat(levels, round(STEP_TIME * RATE))

"""Excitation signals for one joint: speed sweeps, chirps and steps, within safe bounds."""

import math
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
import onnx.parser

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import replacing, write_yaml
from atlas_core.robot import Robot
from atlas_learn.identify.drive import joints_by_actuator
from atlas_policy.contract import METADATA_KEY, Contract, DrivenJoint, Observation
from atlas_sim.model import joint_addresses, robot_spec

RATE = 50.0  # Hz, of the targets
SWEEP_TIME, CHIRP_TIME, STEP_TIME, STEPS = 6.0, 4.0, 0.25, 16  # s, s, s each, and how many
SWEEP_FREQUENCIES, CHIRP_FREQUENCIES = (0.2, 1.2), (0.7, 6.0)  # Hz
APPROACH_TIME, REST_TIME = 1.0, 0.5  # s
MAX_SWING = 0.8  # rad either side of the middle, at full effort
MIN_ROOM, CLEARANCE, PROBE = 0.2, 0.15, 0.05  # rad: travel needed, margin, search step
TOP_SPEED = 0.9  # of no-load speed; the limiter lets little torque through beyond it
OVERSHOOT_ROOM = 0.5  # of the swing: a step from one side to the other may overshoot by half
OVERDRIVE = 1.5  # of peak torque, which a step asks for at full effort, to find the limit
MAX_KD = 0.4  # the highest kd, in inertia / period; chatter begins at 2
FLYWHEEL = 1.0  # armatures: a joint without end stops that turns less than this is spun

# In ONNX's text format: the action is the table's entry for this tick. Type 7 is int64.
PLAYBACK_GRAPH = """<ir_version: 8, opset_import: ["" : 17]>
playback (float[1, 1] tick) => (float[1, 1] action) {
    bounded = Min(tick, last)
    whole = Round(bounded)
    row = Cast<to = 7>(whole)
    action = Gather(table, row)
}"""


@dataclass(frozen=True)
class Excitation:
    """The targets that one joint follows while it is characterised."""

    joint: str
    spins: bool  # its targets are velocities, and else positions
    kd: float  # N·m·s/rad
    targets: Floats  # at RATE

    @property
    def duration(self) -> float:
        return len(self.targets) / RATE


class ExcitationPlanner:
    """Plans excitations that move one joint from the home pose, with the base held still."""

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

    def default_joints(self) -> list[str]:
        """Pick for each actuator type a heavy joint, for torque, and a light one, for armature."""
        robot, chosen = self._robot, list[str]()
        for joints in joints_by_actuator(robot).values():
            joints.sort(key=lambda i: self._inertia[i])
            spun = next((i for i in joints if self._spins(i)), None)
            swingable = [i for i in joints if robot.kp[i] > 0 and np.ptp(self._room(i)) > MAX_SWING]
            picks = [*swingable[-1:], *(swingable[:1] if spun is None else [spun])]
            chosen += [robot.joints[i] for i in picks]
        return list(dict.fromkeys(chosen))

    def plan(self, joint: str, effort: float) -> Excitation:
        """Plan to use the share `effort` of a joint's peak torque, top speed and free travel."""
        robot = self._robot
        (i,) = robot.indices([joint]).tolist()
        if self._spins(i):
            # A drive meets its speed limit only if its demand falls more steeply than that does.
            slope = robot.peak_torque[i] / (robot.no_load_speed[i] - robot.corner_speed[i])
            kd = max(robot.kd[i], effort * min(slope, MAX_KD * self._inertia[i] / robot.period))
            return Excitation(joint, True, kd, self._velocities(i, effort, kd))
        if robot.kp[i] == 0:
            raise AtlasError(f"'{joint}' has no kp to swing it with, and no room to spin")
        return Excitation(joint, False, robot.kd[i], self._positions_for(i, effort))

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
        """Return how far from home the joint may go each way (rad)."""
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


def write_behavior(excitation: Excitation, robot: Robot, record: Path) -> None:
    """Write an excitation as a behavior, so that it reaches the drives as any policy would.

    The behavior is named after the file `record`, and its ONNX graph is put beside that.
    """
    (i,) = robot.indices([excitation.joint])
    joint = DrivenJoint(
        name=excitation.joint,
        default=0.0 if excitation.spins else robot.home[i],
        scale=1.0,
        kp=0.0 if excitation.spins else robot.kp[i],
        kd=excitation.kd,
        target="velocity" if excitation.spins else "position",
    )
    contract = Contract(
        version=1,
        rate=RATE,
        joints=[joint],
        observations=[Observation(term="time", scale=RATE)],
        action_clip=1000.0,
        duration=excitation.duration,
    )
    table = (excitation.targets - joint.default).astype(np.float32)
    model = onnx.parser.parse_model(PLAYBACK_GRAPH)
    for name, value in (("table", table), ("last", np.array(len(table) - 1, np.float32))):
        model.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    onnx.helper.set_model_props(model, {METADATA_KEY: contract.model_dump_json()})
    with replacing(record.with_suffix(".onnx")) as scratch:
        onnx.save(model, scratch)
    behavior = {
        "version": 1,
        "name": record.stem,
        "description": f"Sweeps, a chirp and steps on {excitation.joint}",
        "policy": record.with_suffix(".onnx").name,
        "entry": {"max_pose_error": 3.2},  # a wheel has no home, and `hold` comes before it
    }
    write_yaml(record, behavior)

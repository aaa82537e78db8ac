"""Leads a hoisted robot's joints along a slow path, and records their torques.

It is a client of a running stack, and sends joint targets in the mode `hold`. A target stands until
the next one, so however this process ends, the robot holds where it is.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from atlas_bringup.selftest.telemetry import PERIOD, TorqueRecorder
from atlas_captain.client import TIMEOUT, Client, Interrupted
from atlas_captain.link import Clock
from atlas_control.supervisor import STIFFEN_TIME
from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import KP, POSITION, Mode
from atlas_core.robot import GRAVITY, Robot
from atlas_core.robot.end_stops import MARGIN
from atlas_core.robot.plant_figures import plant_figures
from atlas_core.rotations import wrap_where
from atlas_learn.identify.selftest.collisions import CollisionChecker
from atlas_learn.identify.selftest.path import SPEED, interpolate, plan_path
from atlas_learn.identify.selftest.recording import UNFIT, WINDOW, Recording, Stall
from atlas_learn.identify.selftest.statics import Statics

STALL_TIME = 0.1  # s for which a joint may exceed its torque limit
MAX_TILT = 0.35  # rad, of a hoisted base
MAX_WEIGHT_ON_FEET = 0.25
MOTOR_FAULTS = ("motor_error", "joint_frozen")  # their causes name the joint


class _MotorLost(Exception):
    def __init__(self, causes: dict[int, str]) -> None:
        self.causes = causes  # by joint


class SelfTest:
    """One run of the self-test. It raises if the robot is not ready, or is taken over."""

    def __init__(self, client: Client, robot: Robot, clock: Clock) -> None:
        if client.plant() != plant_figures(robot):
            raise AtlasError(f"the stack was not started with {robot.path} as it is now")
        self._client, self._robot, self._statics = client, robot, Statics(robot)
        self.shapes = CollisionChecker(robot)
        self._driven = (robot.kp > 0) & self.shapes.revolute  # until a joint stalls
        self._halts = client.halts_by_others()
        self._telemetry = TorqueRecorder(client, robot, clock)
        self._stalls: dict[int, Stall] = {}

    def run(self, groups: Sequence[str], progress: Callable[[str], None]) -> Recording:
        """Bring every joint to the home pose, and then test one group after another."""
        robot, paths, lost = self._robot, dict[int, tuple[float, float]](), dict[int, str]()
        try:
            self._check_ready(groups)
            self._stiffen()
            progress("moving to the home pose")
            self._reach(self._targets + wrap_where(robot.continuous, robot.home - self._targets))
            self._check_hoisted()
            for number, group in enumerate(groups, 1):
                progress(f"{group} ({number} of {len(groups)})")
                paths |= self._test(robot.groups[group])
        except _MotorLost as error:
            lost = error.causes
        columns = {name: np.array(rows) for name, rows in self._telemetry.windows.items()}
        return Recording(**columns, paths=paths, stalls=self._stalls, lost=lost)

    def _check_ready(self, groups: Sequence[str]) -> None:
        robot, telemetry = self._robot, self._telemetry
        nodes, end = telemetry.nodes, telemetry.state.stamp + TIMEOUT
        while not (telemetry.windows and telemetry.mode and telemetry.hears_the_stack()):
            if telemetry.state.stamp > end:
                raise AtlasError("a node sends no diagnostics; see `atlas status`")
            telemetry.listen()
        unreachable = nodes.get("hardware", {}).get("unreachable", "").split(", ")
        self._driven &= ~np.isin(robot.joints, unreachable)
        if not any(self._driven[robot.groups[group]].any() for group in groups):
            raise AtlasError(f"no joint of {', '.join(groups)} can be tested: {UNFIT}")
        if telemetry.mode not in (Mode.PASSIVE, Mode.HOLD):
            raise AtlasError(f"the mode is {telemetry.mode}; a self-test needs passive or hold")
        if robot.file.floating and "sim" in nodes:
            raise AtlasError("the simulator has no hoist; use an emulator, or the test stand")
        self._check_faults()
        self._check_hoisted()

    def _stiffen(self) -> None:
        """Enter `hold` where the robot hangs. Its own way home would push with full torque."""
        client, telemetry = self._client, self._telemetry
        try:
            client.start(Mode.HOLD)
        except AtlasError:
            self._await_faults()
            raise
        finally:
            client.stop()
        telemetry.wait(STIFFEN_TIME + WINDOW)
        self._targets: Floats = telemetry.setpoint[POSITION].copy()

    def _test(self, group: Indices) -> dict[int, tuple[float, float]]:
        """When each joint's path began and ended. After a stall the others back out and retry."""
        telemetry = self._telemetry
        while joints := group[self._driven[group]].tolist():
            start = np.where(self._driven, self._targets, telemetry.state.position)
            poses, began = plan_path(self._robot, self.shapes, start, joints), telemetry.state.stamp
            for reached, pose in enumerate(poses[1:]):
                if not self._move(pose):
                    for passed in poses[min(reached, len(poses) - 2 - reached) :: -1]:
                        self._reach(passed)
                    break
            else:
                return dict.fromkeys(joints, (began, telemetry.state.stamp))
        return {}

    def _reach(self, goal: Floats) -> None:
        while not self._move(goal):
            pass

    def _move(self, goal: Floats) -> bool:
        """Whether it arrived. If a joint stalls, that one is let go and the others stop."""
        robot, telemetry, start = self._robot, self._telemetry, self._targets.copy()
        moving = np.flatnonzero((np.abs(goal - start) > 1e-6) & self._driven)
        goal = np.where(self._driven, goal, start)
        since, windows = np.full(len(start), math.inf), 0
        for pose in interpolate(start, goal, PERIOD):
            self._check_control()
            self._aim(moving, pose[moving])
            telemetry.listen()
            state, setpoint = telemetry.state, telemetry.setpoint
            if windows < (windows := len(telemetry.windows["time"])):
                self._check_level()
                limit = self._statics.torque_limit(state.position, telemetry.up) + robot.kd * SPEED
            push = setpoint[KP] * (setpoint[POSITION] - state.position)
            since = np.where(np.abs(push) > limit, np.minimum(since, state.stamp), math.inf)
            if (stalled := (state.stamp - since > STALL_TIME) & self._driven).any():
                joint = int(np.argmax(stalled * np.abs(push) / limit))
                self._let_go(joint, float(push[joint]))
                return False
        return True

    def _let_go(self, joint: int, push: float) -> None:
        """Bring a stalled joint's target back to just short of where the joint is."""
        position = self._telemetry.state.position
        self._stalls[joint], self._driven[joint] = Stall(position, push), False
        self._aim(np.array([joint]), position[[joint]] - math.copysign(MARGIN, push))
        self._telemetry.wait(3 * WINDOW)

    def _aim(self, joints: Indices, angles: Floats) -> None:
        self._targets[joints] = angles
        if len(joints):
            names = (self._robot.joints[joint] for joint in joints)
            self._client.aim(dict(zip(names, angles.tolist(), strict=True)))

    def _check_control(self) -> None:
        client, mode = self._client, self._telemetry.mode
        if client.halts_by_others() > self._halts:
            raise Interrupted("the self-test was stopped")
        self._check_faults()
        if mode != Mode.HOLD or client.running():
            self._await_faults()
            raise Interrupted(f"the self-test was interrupted by {mode}")

    def _await_faults(self) -> None:
        """A fault acts at once, and its cause comes with the next diagnostics."""
        self._telemetry.wait(2 * topics.DIAGNOSTICS_PERIOD)
        self._check_faults()

    def _check_faults(self) -> None:
        values = self._telemetry.nodes["controller"]
        faults = {key: cause for key, cause in values.items() if key.startswith("fault ")}
        lost = {
            joint: f"the controller has the {key}: {cause}"
            for key, cause in faults.items()
            for joint, name in enumerate(self._robot.joints)
            if key.split()[1] in MOTOR_FAULTS and name in cause.split()
        }
        if lost:
            raise _MotorLost(lost)
        for key, cause in faults.items():
            raise AtlasError(f"the controller has the {key}: {cause}")

    def _check_level(self) -> None:
        up = self._telemetry.up
        tilt = math.atan2(math.hypot(*up[:2]), up[2])
        if self._robot.file.floating and tilt > MAX_TILT:
            raise AtlasError(f"the robot is tilted by {tilt:.2f} rad; hang it upright")
        if not 0.7 < np.linalg.norm(up) / GRAVITY < 1.3:
            raise AtlasError("the IMU does not read gravity: the base must hang still")

    def _check_hoisted(self) -> None:
        self._check_level()
        if self._robot.file.floating:
            windows = self._telemetry.windows
            last = windows["position"][-1], windows["demand"][-1], self._telemetry.up
            if (share := self._statics.weight_on_feet(*last)) > MAX_WEIGHT_ON_FEET:
                raise AtlasError(
                    f"the feet bear about {share:.0%} of the robot's weight; "
                    "hoist it clear of the floor"
                )

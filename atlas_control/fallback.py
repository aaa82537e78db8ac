"""What drives the robot from the plant's own process while the controller is silent."""

import math
from collections import deque
from functools import cache
from statistics import median

import numpy as np

from atlas_control.arbiter import Arbiter, Claim
from atlas_control.catalogue import HOLD
from atlas_control.limiter import Limiter
from atlas_control.posture import Posture
from atlas_control.sensor_monitor import IMU_TIMEOUT
from atlas_control.source_monitor import SourceMonitor
from atlas_control.state_estimator import StateEstimator
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.plant_port import HEALTH_PERIOD, MAX_GAP
from atlas_core.msgs.topics import POLICY, STANDBY
from atlas_core.msgs.types import ImuSample, JointCommand, JointState, Odometry
from atlas_core.robot import Robot
from atlas_core.timing import Every

OFFER_TIMEOUT = 2 * MAX_GAP  # s; a node that idles under whole-body control offers after MAX_GAP
GROUND_TIME = 1.0  # s, for over half of which a foot is on the ground, even in a jump

_parse_record = cache(Behavior.model_validate_json)


class Fallback:
    """Follows a policy node's offers through the controller's own checks, estimator and limiter.

    Once engaged it bridges a gap: it follows only a node that was in control, and keeps the last
    command for the other joints. After `take_over` either node will do, and those hold their pose.
    """

    def __init__(self, robot: Robot, bus: Bus) -> None:
        self._robot, self._estimator = robot, StateEstimator(robot)
        self._arbiter, self._limiter, self._posture = Arbiter(robot), Limiter(robot), Posture(robot)
        self._offers = {name: bus.reader(topic) for name, topic in topics.OFFERS.items()}
        self._monitors = {name: SourceMonitor(name, robot, _ignore) for name in topics.OFFERS}
        self._read_clock = bus.reader(topics.BEHAVIOR_CLOCK)
        self._grants = bus.reader(topics.IN_CONTROL)
        self._catalogues = bus.reader(topics.BEHAVIOR_RECORDS)
        self._temperatures = bus.reader(topics.TEMPERATURES)
        self._estimates = bus.reader(topics.ODOMETRY)
        self._send_estimate = bus.publisher(topics.ODOMETRY)  # the policies observe it
        self._estimate: Odometry | None = None  # the newest
        self._ground = deque[float](maxlen=round(GROUND_TIME / HEALTH_PERIOD))  # z of the feet
        self._slow_due = Every(HEALTH_PERIOD)
        self._records: dict[str, str] = {}  # as JSON
        self._clocks: dict[str, BehaviorClock] = {}  # the newest of each behavior
        self._in_control: list[str] = []
        self._candidates: list[str] = []  # the nodes that may be followed, the present one first
        self._command: Floats = np.empty(0)
        self._is_bridging, self._followed_at = True, -math.inf
        self.is_engaged = False
        self.faults: dict[str, str] = {}  # why the robot must be damped, with the causes

    @property
    def source(self) -> str:
        """The node that is followed, or awaited, since `take_over`."""
        return self._candidates[0]

    def listen(self, time: float, state: JointState) -> None:
        """Keep up with the controller. Call it at every tick: a dead node's messages vanish."""
        if clock := self._read_clock():
            self._clocks[clock.behavior] = clock
        if self._slow_due(time):
            self._listen_slowly(state)

    def engage(self, command: JointCommand, state: JointState) -> None:
        """Carry on from the controller's last command."""
        self._listen_slowly(state)
        self.is_engaged, self._is_bridging, self.faults = True, True, {}
        self._command, self._followed_at = command.setpoint, state.stamp
        trusted = self._in_control if command.balancing else []
        self._candidates = [name for name in (POLICY, STANDBY) if name in trusted]
        self._arbiter.forget()
        self._arbiter.output = command.setpoint
        self._posture.follow(command.setpoint, state.position, np.arange(len(state.position)))
        self._estimator.reset()
        if self._estimate:
            self._estimator.resume(self._estimate, state.stamp, median(self._ground))

    def take_over(self) -> None:
        """The gap has lasted too long, so the robot is to come to rest."""
        self._is_bridging = False
        self._clocks = {name: it.leaving(self._followed_at) for name, it in self._clocks.items()}
        self._candidates = list(dict.fromkeys([*self._candidates, STANDBY, POLICY]))

    def release(self) -> None:
        self.is_engaged = False

    def step(self, state: JointState, imu: ImuSample) -> Floats:
        """The limited setpoint for this state. It is not to be used once there are `faults`."""
        arbiter, is_new = self._arbiter, self._estimator.update(state, imu)
        if is_new:
            self._send_estimate(self._estimator.odometry())
        if claim := self._claim(state):
            record, self._followed_at = self._record(claim.offer.behavior), state.stamp
            if self._is_bridging:
                setpoint = arbiter.decide(state.stamp, self._command, [claim], 0.0)
            else:
                holding = self._posture.step(0.0, 1.0)
                setpoint = arbiter.decide(state.stamp, holding, [claim], record.hand_over)
                self._check_balance(record, state, imu)
            self._posture.follow(setpoint, state.position, arbiter.claimed)
        elif state.stamp - self._followed_at > OFFER_TIMEOUT:
            self.faults["no_balance"] = "no policy node offered to balance without the controller"
        assert arbiter.output is not None
        return self._limiter.limit(arbiter.output.copy(), state)

    def _listen_slowly(self, state: JointState) -> None:
        if estimate := self._estimates():
            self._estimate = estimate
            self._ground.append(self._estimator.lowest_point(estimate, state))
        if catalogue := self._catalogues():
            self._records = dict(catalogue.values)
        if (grant := self._grants()) is not None:
            self._in_control = grant.split()
        if reading := self._temperatures():
            degrees = arranged(reading.values, reading.names, self._robot.joints)
            self._limiter.derate(np.nan_to_num(degrees))

    def _record(self, name: str) -> Behavior:
        return _parse_record(self._records[name]) if name in self._records else HOLD

    def _claim(self, state: JointState) -> Claim | None:
        """The claim of the first candidate with a sound offer that carries the robot."""
        for name in self._candidates:
            monitor = self._monitors[name]
            if offer := self._offers[name]():
                envelope = self._record(offer.behavior).envelope
                monitor.take(offer, state, envelope, needed=False, in_control=True)
            if (offer := monitor.offer(state.stamp)) is None or not offer.names:
                continue
            record = self._record(offer.behavior)
            if self._robot.is_carried_by(record.policy_groups):
                self._candidates.sort(key=lambda candidate: candidate != name)
                return Claim(name, offer, record.policy_groups, record.is_shadowed)
        return None

    def _check_balance(self, record: Behavior, state: JointState, imu: ImuSample) -> None:
        clock = self._clocks.get(record.name)
        elapsed = clock.elapsed(state.stamp) if clock else math.inf
        if cause := self._estimator.breach(record.envelope, elapsed):
            self.faults["fall"] = cause
        if state.stamp - imu.stamp > IMU_TIMEOUT:
            self.faults["imu_late"] = "the IMU stopped while the robot had no controller"


def _ignore(fault: str, cause: str) -> None:
    """A bad offer is only dropped, and the other node is then followed."""

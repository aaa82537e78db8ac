"""The policy node, which is also the standby node: runs the policy that the mode calls for."""

from collections.abc import Sequence

import numpy as np
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.joint_order import arranged_state
from atlas_core.msgs.types import (
    SETPOINT_ROWS,
    ImuSample,
    JointState,
    Mode,
    Occupancy,
    Odometry,
    Offer,
    Status,
)
from atlas_core.robot import Robot
from atlas_core.timing import Every
from atlas_perception.ground import HeightMap, HeightMapReader
from atlas_perception.obstacles import MapReader, is_near, is_on_steps
from atlas_perception.speed_limit import SpeedLimit
from atlas_policy.commands import CommandInput, governed
from atlas_policy.library import LoadedBehavior
from atlas_policy.stream import StreamInput

PRIORITIES = {topics.POLICY: 20, topics.STANDBY: 10}
LIFETIME = 3  # periods for which an offer stands
MIN_LIFETIME = 0.04  # s; the way to the controller takes as long however fast the policy is
IDLE_PERIOD = 0.02  # s between looks at the mode while no policy runs
RISING_ROOM = 1.2  # m from a step, within which a gait stands tall: crouched, it could not climb


class PolicyNode:
    """Runs one policy at a time, at that policy's rate on plant time.

    The standby runs its policy all the time, so that an offer to balance is always waiting. It
    shadows a behavior that no balancer could finish, such as a flip or a lift: it runs that policy
    in step with the policy node, and so can carry on from any moment. It keeps in step with a
    gait that climbs too, since stairs leave no room for a stumble.
    """

    def __init__(
        self, source: str, behaviors: Sequence[LoadedBehavior], robot: Robot, bus: Bus
    ) -> None:
        self._source, self._robot = source, robot
        self._behaviors = {loaded.behavior.name: loaded for loaded in behaviors}
        self._balancer = next((loaded for loaded in behaviors if loaded.behavior.balances), None)
        self._climber = next((loaded for loaded in behaviors if loaded.behavior.climbs), None)
        self._knows_gait = False  # a node that is restarted in `balance` has not seen the way there
        self._states, self._imus = bus.reader(topics.JOINT_STATES), bus.reader(topics.IMU)
        self._clocks = bus.reader(topics.BEHAVIOR_CLOCK)
        self._grants = bus.reader(topics.IN_CONTROL)
        self._needs_estimate = any(loaded.policy.needs_estimate for loaded in behaviors)
        self._estimates = bus.reader(topics.ODOMETRY)
        self._commands = CommandInput(source, robot, bus)
        self._streams = StreamInput(bus) if any(it.policy.stream for it in behaviors) else None
        self._map, sees = MapReader(bus), any(loaded.policy.sees for loaded in behaviors)
        self._speed_limit = SpeedLimit(bus, self._map, (it.behavior for it in behaviors))
        self._ground = HeightMapReader(bus, self._map) if sees else None
        self._estimate: Odometry | None = None
        self._base_height = None
        if any(len(set(loaded.policy.contract.commands.height)) > 1 for loaded in behaviors):
            from atlas_core.robot.rigid_body import BaseHeight  # spares other policies pinocchio

            self._base_height = BaseHeight(robot)
        self._send = bus.publisher(topics.OFFERS[source])
        self._send_gait_start = bus.publisher(topics.GAIT_START)
        self._gait_starts = bus.reader(topics.GAIT_START)
        self.schedule = Every(IDLE_PERIOD)
        self.time = 0.0
        self._heard: BehaviorClock | None = None  # the controller's newest clock
        self._followed: BehaviorClock | None = None  # the last of those that was taken up
        self._clock = BehaviorClock(Mode.BALANCE, 0.0)  # that one, in the policy's own steps
        self._in_control: str | None = None
        self._imu: ImuSample | None = None
        self._imu_lever = np.cross(np.eye(3), robot.imu_position)  # a cross product, as a matrix
        self._velocity_imu: Floats = np.zeros(3)
        self._position_world: Floats = np.zeros(3)
        self._up: Floats = np.array([0.0, 0.0, 1.0])  # along the base's axes
        self._running: LoadedBehavior | None = None
        self._gait_start: float | None = None  # the policy node's, as last sent or heard
        self.carries_gait_clock = True  # from one gait to the next; a replay of 0.1.0 does not
        self.keeps_in_step = False  # its policy has a past even while it is not in control

    def step(self) -> bool:
        """Handle the newest joint state, and return whether an offer was published for it."""
        if (state := self._states()) is None:
            return False
        self.time = state.stamp
        if not self.schedule(state.stamp):
            return False
        self._imu, self._heard = self._imus() or self._imu, self._clocks() or self._heard
        if (grant := self._grants()) is not None:
            self._in_control = grant
        if self._imu is None or self._heard is None or self._in_control is None:
            return False  # it offers nothing until it hears all that it needs

        clock, in_control = self._heard, self._in_control.split()
        if state.takeover in topics.OFFERS or clock.behavior == Mode.FALLBACK:
            clock = self._clock = self._followed = self._way_to_rest()
            in_control = [state.takeover]
        before, self._running = self._running, self._choose(clock.behavior)
        period = self._running.policy.period if self._running else IDLE_PERIOD
        self.schedule.change_period(period)
        if clock is not self._followed:
            self._followed, self._clock = clock, clock.on_grid(self.time, period)
        self._read_commands(clock, state)
        # Also while idle, so that a policy that starts has the last map, even if no more come.
        ground = self._ground.newest() if self._ground else None
        if self._running is None:
            names, setpoint = (), np.empty((SETPOINT_ROWS, 0))
            offer = Offer(state.stamp, names, setpoint, "", 0, LIFETIME * period)
        else:
            same_policy = before is not None and before.policy is self._running.policy
            behavior, waiting = self._running.behavior, self._source not in in_control
            is_climbing = behavior.climbs and behavior.name == clock.behavior
            self.keeps_in_step = behavior.is_shadowed or is_climbing
            has_past = self.keeps_in_step or not waiting
            reset = not (same_policy and has_past)
            started = self._gait_start_to_keep(before, in_control)
            offer = self._infer(self._running, state, self._imu, ground, reset, waiting, started)
            if self._source == topics.POLICY and has_past and behavior.balances:
                self._announce_gait_start(self._running.policy.started)
        self._send(offer)
        if self._streams:
            stream = self._running.policy.stream if self._running else None
            self._streams.listen(stream, obey=clock.takes_commands)
        return True

    def status(self) -> Status:
        doing = f"running {self._running.behavior.name}" if self._running else "idle"
        values = {"loaded": ", ".join(self._behaviors)}
        if self._running:
            values |= self._commands.describe(self._running.policy.contract.commands)
        if self._running and self._running.policy.sees and self._map.newest() is None:
            values["height_scan"] = "there is no map, so it shows a level floor"
        if self._speed_limit.reason:
            values["slowed"] = self._speed_limit.reason
        return Status(self._source, message=doing, values=values)

    def _gait_start_to_keep(
        self, before: LoadedBehavior | None, in_control: list[str]
    ) -> float | None:
        """The start of a gait clock that must run on, since a new one could lift the stance foot.

        A node that drives keeps its own, and a standby that is in step keeps the policy node's.
        """
        if not (before and self.carries_gait_clock and _have_same_period(before, self._running)):
            return None
        if self._source in in_control:
            return before.policy.started
        if self._source == topics.POLICY or not (
            self.keeps_in_step and topics.POLICY in in_control
        ):
            return None
        if (heard := self._gait_starts()) is not None:
            self._gait_start = heard
        return self._gait_start

    def _announce_gait_start(self, started: float) -> None:
        """The standby cannot work it out, since it may not have run when the gait began."""
        if started != self._gait_start:
            self._gait_start = started
            self._send_gait_start(started)

    def _way_to_rest(self) -> BehaviorClock:
        """The clock without a controller: finish what has left a safe point, and stand tall."""
        clock, running = self._clock.leaving(self.time), self._running
        if running and (behavior := running.behavior).name == clock.behavior:
            phases, elapsed = behavior.envelope.phases, clock.elapsed(self.time)
            end = behavior.duration or (phases[-1].during[1] if phases else 0.0)
            has_begun = phases and phases[0].during[0] <= elapsed < end and not clock.has_turned
            if has_begun or not clock.is_safe(behavior, self.time):
                return clock
        self._commands.rise()
        return BehaviorClock(Mode.BALANCE, 0.0)

    def _choose(self, mode: str) -> LoadedBehavior | None:
        """Return the behavior to run in this mode, or None to idle."""
        running, requested = self._running, self._behaviors.get(mode)
        if mode not in (Mode.BALANCE, Mode.PARK):
            self._knows_gait = True
            return requested or (self._balancer if self._source == topics.STANDBY else None)
        if (
            self._climber
            and not self._knows_gait
            and is_on_steps(self._map.newest(), self._estimate)
        ):
            return self._climber
        is_stopping = running and running.policy.stream and running.policy.stream.is_moving
        return running if is_stopping or (running and running.behavior.balances) else self._balancer

    def _must_stand_tall(self, behavior: Behavior) -> bool:
        if not (behavior.climbs and self._estimate and (grid := self._map.newest())):
            return False
        return is_near(grid, Occupancy.OCCUPIED, self._estimate, RISING_ROOM)

    def _read_commands(self, clock: BehaviorClock, state: JointState) -> None:
        self._commands.listen(self.time, obey=clock.takes_commands)
        if (mode := clock.mode) == Mode.WHOLE_BODY and self._base_height:
            self._read_estimate()
            position = arranged_state(state, self._robot.joints).position
            self._commands.start_from(self._base_height(position, self._up))
        elif mode == Mode.PARK:
            self._commands.crouch()
        elif mode in (Mode.PASSIVE, Mode.HOLD, Mode.ESTOP):
            self._commands.forget()

    def _read_estimate(self) -> None:
        robot = self._robot
        if estimate := self._estimates():
            lever_velocity = estimate.angular_velocity.dot(self._imu_lever)
            self._velocity_imu = (estimate.linear_velocity + lever_velocity) @ robot.imu_rotation
            self._estimate, self._position_world = estimate, estimate.position
            self._up = quat2mat(estimate.orientation.tolist())[2]

    def _infer(
        self,
        loaded: LoadedBehavior,
        state: JointState,
        imu: ImuSample,
        ground: HeightMap | None,
        reset: bool,
        waiting: bool,
        started: float | None,
    ) -> Offer:
        robot, policy, ranges = self._robot, loaded.policy, loaded.policy.contract.commands
        has_map = self._map.newest() is not None
        ground = ground if policy.sees else None
        if self._needs_estimate or has_map or policy.rolls:
            self._read_estimate()
        performs = self._source == topics.POLICY or loaded.behavior.is_shadowed
        is_asked = self._clock.behavior == loaded.behavior.name
        commanded = performs and is_asked
        # A waiting standby keeps up with the command, so that it brakes at its trained rate.
        tracks_command = (reset or waiting) and ranges.acceleration is not None
        phase = self._clock.elapsed(self.time), self._clock.direction(self.time)
        obeys = commanded or (tracks_command and is_asked)
        obeys &= not loaded.behavior.way_out or phase[1] == 0  # only at the end of its motion
        velocity = self._commands.velocity(self.time, ranges) if obeys else np.zeros(3)
        if policy.rolls and self._estimate:
            velocity = governed(velocity, self._estimate.linear_velocity[0], ranges)
        if has_map and self._estimate:
            velocity = self._speed_limit.limited(velocity, self._estimate, loaded.behavior, ground)
        velocity = self._commands.next_velocity(velocity, policy.period, ranges)
        tall = self._must_stand_tall(loaded.behavior)
        command = velocity, self._commands.next_height(policy.period, ranges, tall=tall)
        state = arranged_state(state, robot.joints)
        setpoint = policy.step(
            state,
            imu,
            self._velocity_imu,
            command,
            self._position_world,
            phase,
            ground,
            reset=reset,
            started=started,
        )
        behavior = loaded.behavior.name if commanded else Mode.BALANCE.value
        priority, lifetime = PRIORITIES[self._source], max(LIFETIME * policy.period, MIN_LIFETIME)
        return Offer(state.stamp, policy.joints, setpoint, behavior, priority, lifetime)


def _have_same_period(*gaits: LoadedBehavior | None) -> bool:
    """Whether both are gaits with a clock, and of the same period."""
    first, second = (it.policy.gait_periods if it and it.behavior.balances else () for it in gaits)
    return bool(first) and first == second

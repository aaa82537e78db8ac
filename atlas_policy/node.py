"""The policy node, which is also the standby node: runs the policy that the mode calls for."""

from collections.abc import Sequence

import numpy as np
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats
from atlas_core.lifting import LiftClock
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.joint_order import arranged_state
from atlas_core.msgs.types import (
    MODES,
    SETPOINT_ROWS,
    ImuSample,
    JointState,
    Mode,
    Odometry,
    Offer,
    Status,
)
from atlas_core.robot import Robot
from atlas_core.timing import Every
from atlas_perception.ground import HeightMap, HeightMapReader
from atlas_perception.obstacles import MapReader
from atlas_perception.speed_limit import SpeedLimit
from atlas_policy.commands import CommandInput
from atlas_policy.library import LoadedBehavior

PRIORITIES = {topics.POLICY: 20, topics.STANDBY: 10}
LIFETIME = 3  # periods for which an offer stands
MIN_LIFETIME = 0.04  # s; the way to the controller takes as long however fast the policy is
IDLE_PERIOD = 0.02  # s between looks at the mode while no policy runs


class PolicyNode:
    """Runs one policy at a time, at that policy's rate on plant time.

    The standby runs its policy all the time, so that an offer to balance is always waiting. It
    shadows a behavior that no balancer could finish, such as a flip or a lift: it runs that policy
    in step with the policy node, and so can carry on from any moment.
    """

    def __init__(
        self, source: str, behaviors: Sequence[LoadedBehavior], robot: Robot, bus: Bus
    ) -> None:
        self._source, self._robot = source, robot
        self._behaviors = {loaded.behavior.name: loaded for loaded in behaviors}
        self._balancer = next((loaded for loaded in behaviors if loaded.behavior.balances), None)
        self._states, self._imus = bus.reader(topics.JOINT_STATES), bus.reader(topics.IMU)
        self._modes, self._grants = bus.reader(topics.MODE), bus.reader(topics.IN_CONTROL)
        self._needs_estimate = any(loaded.policy.needs_estimate for loaded in behaviors)
        self._estimates = bus.reader(topics.ODOMETRY)
        self._commands = CommandInput(robot, bus)
        self._map, sees = MapReader(bus), any(loaded.policy.sees for loaded in behaviors)
        self._speed_limit = SpeedLimit(bus, self._map, (it.behavior for it in behaviors))
        self._ground = HeightMapReader(bus, self._map) if sees else None
        self._estimate: Odometry | None = None
        self._base_height = None
        if any(len(set(loaded.policy.contract.commands.height)) > 1 for loaded in behaviors):
            from atlas_core.robot.rigid_body import BaseHeight  # spares other policies pinocchio

            self._base_height = BaseHeight(robot)
        self._send = bus.publisher(topics.OFFERS[source])
        self.schedule = Every(IDLE_PERIOD)
        self.time = 0.0
        self._mode: str | None = None
        self._in_control: str | None = None
        self._imu: ImuSample | None = None
        self._velocity_imu: Floats = np.zeros(3)
        self._position_world: Floats = np.zeros(3)
        self._up: Floats = np.array([0.0, 0.0, 1.0])  # along the base's axes
        self._running: LoadedBehavior | None = None
        self._started = 0.0  # when its policy began
        self._lift: LiftClock | None = None

    def step(self) -> bool:
        """Handle the newest joint state, and return whether an offer was published for it."""
        if (state := self._states()) is None:
            return False
        self.time = state.stamp
        if not self.schedule(state.stamp):
            return False
        self._imu, self._mode = self._imus() or self._imu, self._modes() or self._mode
        if (grant := self._grants()) is not None:
            self._in_control = grant
        if self._imu is None or self._mode is None or self._in_control is None:
            return False  # it offers nothing until it hears all that it needs

        mode, in_control = self._mode, self._in_control.split()
        if state.takeover in topics.OFFERS or mode == Mode.FALLBACK:
            mode, in_control = self._way_to_rest(), [state.takeover]
        before, self._running = self._running, self._choose(mode)
        period = self._running.policy.period if self._running else IDLE_PERIOD
        self.schedule.change_period(period)
        self._read_commands(mode, state)
        # Also while idle, so that a policy that starts has the last map, even if no more come.
        ground = self._ground.newest() if self._ground else None
        self._follow_lift(self._running, mode)
        if self._running is None:
            names, setpoint = (), np.empty((SETPOINT_ROWS, 0))
            offer = Offer(state.stamp, names, setpoint, "", 0, LIFETIME * period)
        else:
            same_policy = before is not None and before.policy is self._running.policy
            waiting = self._source not in in_control
            reset = not same_policy or (waiting and not self._running.behavior.is_shadowed)
            self._started = state.stamp if reset else self._started
            offer = self._infer(self._running, mode, state, self._imu, ground, reset)
        self._send(offer)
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

    def _way_to_rest(self) -> str:
        """The mode without a controller: set a load down, or finish a motion, and stand tall."""
        if self._lift and not self._lift.is_over(self.time):
            return Mode.SET_DOWN
        behavior = self._running.behavior if self._running else None
        if behavior and (phases := behavior.envelope.phases):
            end = behavior.duration or phases[-1].during[1]
            if phases[0].during[0] <= self.time - self._started < end:
                return behavior.name
        self._commands.rise()
        return Mode.BALANCE

    def _choose(self, mode: str) -> LoadedBehavior | None:
        """Return the behavior to run in this mode, or None to idle."""
        running, requested = self._running, self._behaviors.get(mode)
        if mode == Mode.SET_DOWN:
            return running if running and running.behavior.load else self._balancer
        if self._source == topics.STANDBY and not (requested and requested.behavior.is_shadowed):
            return self._balancer
        if mode in (Mode.BALANCE, Mode.PARK):
            return running if running and running.behavior.balances else self._balancer
        return requested

    def _follow_lift(self, loaded: LoadedBehavior | None, mode: str) -> None:
        if loaded is None or loaded.behavior.load is None:
            self._lift = None
        elif self._lift and mode == Mode.SET_DOWN:
            self._lift.turn_back(self.time)
        elif self._lift is None or self._lift.is_going_down:
            self._lift = LiftClock(loaded.behavior.load.lift_time, self.time)

    def _read_commands(self, mode: str, state: JointState) -> None:
        self._commands.listen(self.time, obey=mode not in MODES)
        if mode == Mode.WHOLE_BODY and self._base_height:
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
            lever_velocity = np.cross(estimate.angular_velocity, robot.imu_position)
            self._velocity_imu = (estimate.linear_velocity + lever_velocity) @ robot.imu_rotation
            self._estimate, self._position_world = estimate, estimate.position
            self._up = quat2mat(estimate.orientation.tolist())[2]

    def _infer(
        self,
        loaded: LoadedBehavior,
        mode: str,
        state: JointState,
        imu: ImuSample,
        ground: HeightMap | None,
        reset: bool,
    ) -> Offer:
        robot, policy, ranges = self._robot, loaded.policy, loaded.policy.contract.commands
        has_map = self._map.newest() is not None
        ground = ground if policy.sees else None
        if self._needs_estimate or has_map:
            self._read_estimate()
        performs = self._source == topics.POLICY or loaded.behavior.is_shadowed
        commanded = performs and mode == loaded.behavior.name
        # A waiting standby keeps up with the command, so that it brakes at its trained rate.
        tracks_command = reset and ranges.acceleration is not None
        obeys = commanded or (tracks_command and mode == loaded.behavior.name)
        phase = self._lift.phase(self.time) if self._lift else (0.0, 0)
        obeys = self._lift.is_at_top(self.time) if self._lift else obeys
        velocity = self._commands.velocity(self.time, ranges) if obeys else np.zeros(3)
        if has_map and self._estimate:
            max_step = policy.contract.scan.max_step if ground else None
            velocity = self._speed_limit.limited(
                velocity, self._estimate, loaded.behavior, ground, max_step
            )
        velocity = self._commands.next_velocity(velocity, policy.period, ranges)
        command = velocity, self._commands.next_height(policy.period, ranges)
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
        )
        behavior = loaded.behavior.name if commanded or self._lift else Mode.BALANCE.value
        priority, lifetime = PRIORITIES[self._source], max(LIFETIME * policy.period, MIN_LIFETIME)
        return Offer(state.stamp, policy.joints, setpoint, behavior, priority, lifetime)

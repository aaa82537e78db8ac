"""One tick of control: check, estimate, supervise, arbitrate, limit."""

import math
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from atlas_control.aborts import abort_met
from atlas_control.arbiter import Arbiter, Claim
from atlas_control.catalogue import HOLD, PARK
from atlas_control.collision_barrier import CollisionBarrier
from atlas_control.entry import unmet_condition
from atlas_control.grippers import Grippers
from atlas_control.health_monitor import HealthMonitor
from atlas_control.homing import Homing
from atlas_control.limiter import Limiter
from atlas_control.posture import Posture
from atlas_control.sensor_monitor import (
    IMU_TIMEOUT,
    STATE_TIMEOUT,
    FrozenJointMonitor,
    SensorMonitor,
)
from atlas_control.settling import Settling
from atlas_control.sources import Sources
from atlas_control.state_estimator import StateEstimator
from atlas_control.supervisor import DAMPED_MODES, SINK_TIME, SOFTEN_TIME, STIFFEN_TIME, Supervisor
from atlas_control.task_space import TaskSpace
from atlas_core.arrays import Floats, any_of
from atlas_core.behavior import Behavior
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.plant_port import WATCHDOG, damping
from atlas_core.msgs.speed_limit import finger_speed_up
from atlas_core.msgs.topics import OFFERS
from atlas_core.msgs.types import (
    MODES,
    TORQUE,
    EndedBy,
    ImuSample,
    JointState,
    JointValues,
    Mode,
    Occupancy,
    Offer,
    Reply,
)
from atlas_core.robot import Robot
from atlas_perception.obstacles import (
    UNDERFOOT,
    MapReader,
    is_near,
    is_on_steps,
    lack_of_room,
    staleness,
)
from atlas_perception.pickup import LoadReader

HOLD_SPEED = 0.5  # rad/s at most on the way to the home pose
LYING = 0.3  # of standing height; a base that is lower has nowhere to fall
RISEN = 0.85  # of standing height, which a robot that gets up must reach
AT_REST_SPEED, AT_REST_SPIN = 0.15, 0.3  # m/s and rad/s of the base
AT_REST_TIME = 0.7  # s; a robot that still sways is slow for a moment at each turn
RELIEF_TIME = 0.4  # s over which a policy takes the legs from whole-body control
OVERSPEED_TIME = 0.01  # s; an impact may spin a joint up for less
WEAK_DRIVE = 0.03  # of the strongest: a flicked finger is no reason to drop the robot


class Controller:
    """The control loop without its transport: sensor messages and offers in, a setpoint out."""

    def __init__(
        self,
        robot: Robot,
        behaviors: Mapping[str, Behavior],
        sources: Sequence[str],
        bus: Bus,
        state_timeout: float,
    ) -> None:
        self._robot, self._behaviors = robot, behaviors
        self.supervisor = supervisor = Supervisor(behaviors)
        self.sensors = SensorMonitor(robot, supervisor.fault, state_timeout)
        self._frozen_joints = FrozenJointMonitor(robot, supervisor.fault)
        self.health = HealthMonitor(robot, bus, supervisor.fault)
        self.estimator = StateEstimator(robot)
        self.arbiter, self.limiter = Arbiter(robot), Limiter(robot)
        self.estimate_is_new = False
        self.posture = Posture(robot)
        self.homing = Homing(robot, self.posture, supervisor)
        self.task_space = TaskSpace(robot, bus, self.estimator, supervisor.fault)
        self.grippers, self.map = Grippers(robot), MapReader(bus)
        self._loads = LoadReader(bus, self.map)
        self._settling, self._barrier = Settling(robot), cache(lambda: CollisionBarrier(robot))
        self.sources = Sources(robot, behaviors, sources, supervisor, self.task_space)
        self._last_mode: str = Mode.PASSIVE
        self._climber = ""  # the gait that was last started, if it can climb stairs
        self._stiffness = self._now = self._moved_at = 0.0
        self._fast_since, self._relieved_at = math.inf, -math.inf
        weak = robot.peak_torque < WEAK_DRIVE * robot.peak_torque.max()
        self._overspeed = np.where(weak, np.inf, robot.no_load_speed)

    def prepare(self) -> None:
        """Build now what would otherwise hold up many ticks at its first use."""
        self.task_space.prepare(self._behaviors.values())
        self.posture.prepare()
        self._barrier()

    @property
    def mode(self) -> str:
        """The supervisor's mode. But `passive` is `fallback` while the plant keeps the robot up."""
        state, mode = self.sensors.state, self.supervisor.mode
        is_kept_up = state is not None and state.takeover in OFFERS
        return Mode.FALLBACK if is_kept_up and mode == Mode.PASSIVE else mode

    def take_back(self) -> str | None:
        """Go from `fallback` to `balance`, or say why that must wait."""
        state, imu = self.sensors.state, self.sensors.imu
        assert state is not None
        offered = self.sources.offered(state.takeover, state.stamp)
        if offered is None or imu is None or self.sensors.is_silent(self._now):
            return self.not_ready()
        if offered != Mode.BALANCE:
            return f"{offered} must first end"
        self.supervisor.take_back(state.takeover)
        self.sensors.expect_hand_back()
        # An earlier controller may have started a climbing gait, and left the robot on stairs.
        self._climber = next((name for name, each in self._behaviors.items() if each.climbs), "")
        applied = damping(self._robot, state.position)
        applied[TORQUE] = np.nan_to_num(state.torque)  # so that no arm sags and no grip opens
        self.posture.follow(applied, state.position, np.arange(len(state.position)))
        self._stiffness = 1.0
        return None

    def not_ready(self) -> str | None:
        """What the controller is still waiting for, if anything."""
        state = self.sensors.state
        if state is None or self.sensors.imu is None or self.sensors.is_silent(self._now):
            return "the robot is sending no joint states or no IMU samples"
        silent = self.sources.silent(state.stamp)
        return f"the {silent[0]} node has no warm model on offer" if silent else None

    def is_up(self) -> bool:
        """Whether every node has been heard, and a simulator has heard the controller."""
        state = self.sensors.state
        return self.not_ready() is None and state is not None and not state.cradled

    def start(self, behavior: Behavior, *, on_steps_too: bool = False) -> Reply:
        """Start a behavior, or say why the mode or its entry conditions forbid that."""
        if self.supervisor.running is behavior:
            return Reply(True, f"{behavior.name} is running already")
        if self.mode == Mode.FALLBACK:
            why = self.take_back() if behavior is PARK else "the controller was lost; reset first"
            if why:
                return Reply(False, f"{behavior.name} refused: {why}")
        ground = None if on_steps_too else self._wrong_ground(behavior)
        if refusal := self.supervisor.refusal(behavior) or ground or self._unmet(behavior):
            return Reply(False, f"{behavior.name} refused: {refusal}")
        if self.sources.takes_targets():
            self.task_space.speed_limit.fall_back()
        else:
            self.task_space.targets.discard_unread()
        self.supervisor.start(behavior)
        if behavior.name != Mode.BALANCE:
            self._climber = behavior.name if behavior.climbs else ""
        if behavior is HOLD:
            travel = np.abs(self.posture.travel_to(self._robot.home)).max()
            duration = max(travel / HOLD_SPEED, self._robot.period)
            self.posture.move_through([self._robot.home], duration, guarded=True)
        return Reply(True, f"{behavior.name} started")

    def stop(self, *, link_lost: bool = False) -> Reply:
        """End the running behavior as its `on_stop` says, and report the mode that follows."""
        self.supervisor.stop(link_lost=link_lost)
        if self.supervisor.mode != Mode.SETTLE:
            self.posture.freeze(returns_too=not self.supervisor.balancing)
        if next_mode := self.supervisor.next_mode:
            is_going_back = self.supervisor.clock.has_turned
            when = "the load is down" if is_going_back else "the robot stands upright"
            return Reply(True, f"stopped; the mode is {next_mode} once {when}")
        if self.supervisor.clock.is_paused:
            return Reply(True, f"stopped with the load; {self.supervisor.way_on()}")
        return Reply(True, f"stopped; the mode is {self.mode}")

    def aim(self, targets: JointValues) -> None:
        """Take joint targets, which count while a behavior runs and once `hold` has arrived."""
        mode, supervisor = self.supervisor.mode, self.supervisor
        holding = mode == Mode.HOLD and supervisor.running is None and not supervisor.faults
        if holding or mode == Mode.JOINT_SPACE or mode not in MODES or self.sources.takes_targets():
            self.posture.aim(targets, finger_speed_up(self.task_space.speed_limit.value))
            self.grippers.notice(targets)
            self.homing.unload_if_hot()

    def meet_heat(self) -> None:
        """Derate the drives, and unload a balancing robot while they still have the torque."""
        self.limiter.derate(self.health.temperatures)
        self.homing.check_heat(self.health.temperatures)
        self.homing.unload_if_hot()
        if self.homing.too_hot and self.sources.takes_targets():
            self.supervisor.give_up(self.homing.too_hot, EndedBy.HEAT)

    def step(
        self,
        now: float,
        state: JointState | None,
        imu: ImuSample | None,
        offers: Mapping[str, Offer],
    ) -> Floats | None:
        """The setpoint that answers `sensors.state`. `now` is monotonic, and only for liveness."""
        supervisor, before, self._now = self.supervisor, self.sensors.state, now
        active, balancing = supervisor.mode not in DAMPED_MODES, supervisor.balancing
        fresh = self.sensors.take(state, imu, now, active=active, balancing=balancing)
        self.estimate_is_new = False
        if (known := self.sensors.state) is None:
            return None
        if before and WATCHDOG < known.stamp - before.stamp <= STATE_TIMEOUT:
            self.sources.excuse(before.stamp, known.stamp)
        for name, offer in offers.items():
            self.sources.take(name, offer, known, self.arbiter.owners.values())
        if fresh is None:
            damp_now = state is not None and supervisor.mode in DAMPED_MODES
            return self._damp(known) if damp_now else None

        assert self.sensors.imu is not None
        if before and (fresh.plant != before.plant or fresh.cradled > before.cradled):
            supervisor.reset_scene()
            self.estimator.reset()
        self.estimate_is_new = self.estimator.update(fresh, self.sensors.imu)
        self._check_motion(fresh)
        at_rest = supervisor.mode != Mode.PARK or self._is_at_rest(fresh.stamp)
        self._check_aborts(fresh)
        if successor := supervisor.advance(fresh.stamp, at_rest, self._has_risen(fresh)):
            self.start(successor)
        if fresh.cradled and supervisor.mode == Mode.PASSIVE:
            self._take_from_cradle()
        claims = self.sources.claims(fresh, self.arbiter.output)
        if supervisor.mode in DAMPED_MODES:
            return self._damp(fresh)
        elapsed = min(fresh.stamp - before.stamp, 5 * self._robot.period) if before else 0.0
        return self._drive(fresh, max(elapsed, 0.0), claims)

    def _unmet(self, behavior: Behavior) -> str | None:
        state, imu = self.sensors.state, self.sensors.imu
        if behavior.name in (Mode.PARK, Mode.SET_DOWN) or self.supervisor.resumes(behavior):
            return None
        if state is None or self.sensors.is_silent(self._now):
            return "the robot is sending no joint states"
        if imu is None or state.stamp - imu.stamp > IMU_TIMEOUT:
            return "the robot is sending no IMU samples"
        needs_nodes = behavior.policy or behavior.whole_body_groups
        if needs_nodes and state.cradled:
            return "the simulator has not heard the controller yet"
        if needs_nodes and (missing := self.not_ready()):
            return missing
        keeps_hands = behavior.policy and behavior.whole_body_groups
        task_space = self.task_space
        if keeps_hands and task_space.has_legs and not task_space.is_nearly_upright():
            return "the robot must first stand upright and still, with its feet side by side"
        balancing = self.supervisor.balancing
        unmet = unmet_condition(
            behavior, self._robot, state, self.estimator, self.health, balancing=balancing
        )
        if not unmet and behavior.pickup:
            unmet = self._loads.too_far_off(behavior, self.estimator.odometry())
        if not unmet and behavior.sweep and (grid := self.map.newest()):
            return lack_of_room(behavior, grid, self.estimator.odometry())
        return unmet

    def _wrong_ground(self, behavior: Behavior) -> str | None:
        """Why the ground underfoot forbids this start, if it does.

        With a fault or a stale map the robot cannot leave a flight of steps, so it may park there.
        """
        supervisor, grid = self.supervisor, self.map.newest()
        if not (supervisor.balancing and grid) or behavior.name == Mode.BALANCE:
            return None
        base = self.estimator.odometry()
        if behavior.max_step:  # such a gait would mistake furniture at its feet for a step
            is_crowded = not self._climber and is_near(grid, Occupancy.OCCUPIED, base, UNDERFOOT)
            return "something is too near its feet; first walk away from it" if is_crowded else None
        may_park = behavior is PARK and (supervisor.faults or staleness(grid, base.stamp))
        if self._climber and not may_park and is_on_steps(grid, base):
            return f"the robot stands on steps; first go to level ground with {self._climber}"
        return None

    def _has_risen(self, state: JointState) -> bool:
        """False while whole-body control, or a behavior that began on the floor, is still low."""
        supervisor, estimator = self.supervisor, self.estimator
        if supervisor.next_mode is not None and supervisor.mode == Mode.WHOLE_BODY:
            # The mixed mode has checked that at its start.
            return self.sources.takes_targets() or self.task_space.has_risen(state)
        if supervisor.running and supervisor.running.entry.min_tilt and not supervisor.next_mode:
            return bool(estimator.position[2] > RISEN * estimator.standing_height)
        return True

    def _is_at_rest(self, time: float) -> bool:
        """Whether the robot stands still on all its feet, and can sink to the floor from there."""
        estimator = self.estimator
        if estimator.speed > AT_REST_SPEED or estimator.spin > AT_REST_SPIN:
            self._moved_at = time
        is_still = time - self._moved_at > AT_REST_TIME
        return is_still and self.posture.arrived and estimator.is_planted()

    def _take_from_cradle(self) -> None:
        """Start `hold` unasked. Only a simulator cradles the robot, so hardware never does so."""
        if not self.supervisor.faults and self.not_ready() is None:
            self.posture.rest_at(self._robot.home)
            self._stiffness = 1.0
            self.start(HOLD)

    def _current_record(self) -> Behavior:
        name = self.supervisor.clock.behavior
        if name == Mode.WHOLE_BODY or name not in MODES:
            return self._behaviors[name]
        return self._behaviors.get(Mode.BALANCE, HOLD)

    def _check_motion(self, state: JointState) -> None:
        robot, supervisor, estimator = self._robot, self.supervisor, self.estimator
        too_fast = np.abs(state.velocity) > self._overspeed
        self._fast_since = min(self._fast_since, state.stamp) if any_of(too_fast) else math.inf
        if state.stamp - self._fast_since >= OVERSPEED_TIME:
            joint = too_fast.argmax()
            supervisor.fault(
                "overspeed", f"{robot.joints[joint]} turns at {state.velocity[joint]:.0f} rad/s"
            )
        if supervisor.balancing and self.estimate_is_new:
            elapsed = supervisor.clock.elapsed(state.stamp)
            supervisor.is_lying = estimator.position[2] < LYING * estimator.standing_height
            if cause := estimator.breach(self._current_record().envelope, elapsed):
                supervisor.fault("fall", cause)

    def _check_aborts(self, state: JointState) -> None:
        """Send a behavior on its way out if its record says that it has gone wrong."""
        supervisor, clock, record = self.supervisor, self.supervisor.clock, self._current_record()
        if clock.has_turned or not (way_out := record.way_out):
            return
        at_end = clock.direction(state.stamp) == 0
        if abort := abort_met(way_out.aborts, self._robot, state, clock.elapsed(state.stamp)):
            supervisor.give_up(abort.reason, EndedBy.LOAD, is_safe=abort.skips_rewind and at_end)
        elif at_end and self.estimate_is_new:  # derated drives could no longer take the way out
            joint, temperature, margin = self.health.hottest(record)
            if margin < way_out.heat_margin:
                reason = f"{joint} is too hot to carry on, at {temperature:.0f} °C"
                supervisor.give_up(reason, EndedBy.LOAD)

    def _hand_over(self, time: float) -> float:
        """The fade between sources (s). It is longer from the QP, to spare the legs a jerk."""
        if self.task_space.has_legs:
            self._relieved_at = time
        elif time - self._relieved_at < RELIEF_TIME and not self.supervisor.distrusted:
            return RELIEF_TIME
        return self._current_record().hand_over

    def _damp(self, state: JointState) -> Floats:
        self.arbiter.forget()
        self._frozen_joints.forget()
        self.task_space.release()
        self.grippers.active = False
        self.posture.rest_at(state.position)
        self._stiffness, self._last_mode = 0.0, self.supervisor.mode
        return self.limiter.damping(state)

    def _begin_settling(self, state: JointState) -> None:
        self.grippers.active = False  # it may come down on its hands
        self._settling.begin(state.stamp, stood=self.homing.stepping)
        if self.homing.stepping and self._settling.squats:  # torques now bear the weight
            self.posture.rest_at(state.position)
        self.posture.move_through(self._settling.poses, SINK_TIME, guarded=False)

    def _kept_upright(self, setpoint: Floats, state: JointState) -> Floats:
        if any(fault.startswith("imu_") for fault in self.supervisor.faults):
            return setpoint
        base = self.estimator.inertial()
        return self._settling.balanced(setpoint, state, base.rotation, base.spin, self._stiffness)

    def _drive(self, state: JointState, elapsed: float, claims: list[Claim]) -> Floats:
        supervisor, posture, robot = self.supervisor, self.posture, self._robot
        if supervisor.mode != self._last_mode:
            self._last_mode = supervisor.mode
            if supervisor.mode == Mode.SETTLE:
                self._begin_settling(state)
            elif supervisor.running is not HOLD:
                posture.freeze(returns_too=not supervisor.balancing)
        if supervisor.faults and supervisor.mode == Mode.HOLD and supervisor.running is None:
            posture.freeze(returns_too=True)
        self.homing.follow(self.arbiter)
        balancing, claimed = supervisor.balancing, self.arbiter.claimed
        posture.avoid_collisions(
            elapsed, state, claimed, balancing=balancing, stepping=self.homing.stepping
        )
        softening = supervisor.mode == Mode.SETTLE and state.stamp - supervisor.since > SINK_TIME
        change = -elapsed / SOFTEN_TIME if softening else elapsed / STIFFEN_TIME
        self._stiffness = min(max(self._stiffness + change, 0.0), 1.0)

        holding = self.grippers.limit(posture.step(elapsed, self._stiffness), state.position)
        if supervisor.mode == Mode.SETTLE:
            holding = self._kept_upright(holding, state)
        setpoint = self.arbiter.decide(state.stamp, holding, claims, self._hand_over(state.stamp))
        if self.estimate_is_new:  # often enough, and cheaper than every tick
            posture.follow(setpoint, state.position, self.arbiter.claimed)
        if supervisor.running is HOLD and posture.arrived and self._stiffness == 1:
            if (blocked := posture.away_from_home()).any():
                supervisor.finish("failed", f"the body blocks {robot.joints[blocked.argmax()]}")
            supervisor.finish("succeeded", "at the home pose")
        if self.homing.stepping and self._current_record().balances:
            self._barrier().apply(setpoint, state)
        setpoint = self.limiter.limit(setpoint, state)
        self._frozen_joints.check(state, setpoint)
        return setpoint

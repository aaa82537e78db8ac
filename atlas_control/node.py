"""The controller node: a controller on the bus, with the services that operate the robot."""

import json
import logging
import math
from collections.abc import Mapping, Sequence
from functools import partial

from atlas_control.catalogue import PARK
from atlas_control.controller import Controller
from atlas_control.faults import FAULTS, Reaction
from atlas_core.behavior import Behavior
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.plant_port import MAX_GAP
from atlas_core.msgs.speed_limit import DEFAULT
from atlas_core.msgs.types import FAULT, JointCommand, JointState, Level, Mode, Reply, Status
from atlas_core.robot import Robot
from atlas_core.robot.plant_figures import plant_figures
from atlas_core.timing import Every

SLOW_PERIOD = 0.02  # s between looks at health and joint targets
GRASP_PERIOD = 0.06  # s
# Heat and an empty battery. Without the IMU or a policy, the plant's fallback damps by itself.
PARKING_FAULTS = {
    name for name, row in FAULTS.items() if row.reaction == Reaction.SETTLE and not row.distrusts
}

logger = logging.getLogger(__name__)


class ControllerNode:
    """Runs the controller on each joint state, publishes its results, and serves its requests."""

    def __init__(
        self,
        robot: Robot,
        behaviors: Mapping[str, Behavior],
        sources: Sequence[str],
        bus: Bus,
        identity: str,
        state_timeout: float,
    ) -> None:
        self._robot, self._identity = robot, identity
        self.controller = controller = Controller(robot, behaviors, sources, bus, state_timeout)
        self._supervisor = controller.supervisor
        self._states, self._imus = bus.reader(topics.JOINT_STATES), bus.reader(topics.IMU)
        self._offers = {source: bus.reader(topics.OFFERS[source]) for source in sources}
        self._targets = bus.reader(topics.JOINT_TARGETS)
        self._grip_forces = bus.reader(topics.GRIP_FORCE)
        self._send_grasp = bus.publisher(topics.GRASP)
        self._send_unsolved = bus.publisher(topics.QP_PROBLEM)
        self._send_command = bus.publisher(topics.JOINT_COMMAND)
        self._send_estimate = [bus.publisher(topics.ODOMETRY), bus.publisher(topics.TRANSFORMS)]
        self._plants_estimates = bus.reader(topics.ODOMETRY)
        self._send_mode = bus.publisher(topics.MODE)
        self._send_clock = bus.publisher(topics.BEHAVIOR_CLOCK)
        self._send_in_control = bus.publisher(topics.IN_CONTROL)
        self._send_status = bus.publisher(topics.BEHAVIOR_STATUS)
        self._slow_due, self._grasp_due = Every(SLOW_PERIOD), Every(GRASP_PERIOD)
        self._mode = self._target_problem = self._grip_problem = ""
        self._clock: BehaviorClock | None = None  # the last that was sent
        self._gripping = False
        self._owners: Mapping[str, str] | None = None
        self._inherited = bus.reader(topics.INHERITED_FAULTS)
        self._send_faults = bus.publisher(topics.LATCHED_FAULTS)
        self._announced_faults: dict[str, str] | None = None
        self._estop_is_new = False  # it was asked for since the last step

        bus.publisher(topics.ROBOT_DESCRIPTION)(robot.urdf.text)
        bus.publisher(topics.PLANT)(json.dumps(plant_figures(robot)))
        descriptions = {name: behavior.description for name, behavior in behaviors.items()}
        bus.publisher(topics.BEHAVIORS)(Status("behaviors", values=descriptions))
        for name, behavior in behaviors.items():
            bus.service(topics.start_service(name), partial(controller.start, behavior))
        self._send_halts, self._stops, self._halts = bus.publisher(topics.HALTS), 0, -1
        self._announce_halts()
        bus.service(topics.STOP, self._stop)
        bus.service(topics.LINK_LOST, partial(self._stop, link_lost=True))
        bus.service(topics.ESTOP, self.estop, urgent=True)
        bus.service(topics.RESET, self._reset)

    @property
    def time(self) -> float:
        return self._supervisor.time

    @property
    def is_estopped(self) -> bool:
        return self._supervisor.mode == Mode.ESTOP

    @property
    def estops(self) -> int:
        """The number of e-stops so far, by request or from the robot's remote."""
        return self._supervisor.estops

    def step(self, now: float) -> bool:
        """Returns whether a command was sent. `now` is the monotonic clock."""
        controller = self.controller
        state, imu = self._states(), self._imus()
        offers = {name: offer for name, read in self._offers.items() if (offer := read())}
        if state and state.takeover == Mode.ESTOP:
            self._confirm_estop(state)
        setpoint, self._estop_is_new = controller.step(now, state, imu, offers), False
        if setpoint is not None and (answered := controller.sensors.state):
            balancing, takeover = self._supervisor.balancing, answered.takeover
            estopped = self.is_estopped or takeover == Mode.ESTOP
            flags = self._identity, balancing, estopped, balancing and takeover in topics.OFFERS
            self._send_command(JointCommand(answered.stamp, self._robot.joints, setpoint, *flags))
        # The rest can wait until the command is on its way.
        if controller.estimate_is_new and controller.mode == Mode.FALLBACK:
            self._follow_plants_estimate()
        elif controller.estimate_is_new:
            odometry = controller.estimator.odometry()
            for send in self._send_estimate:
                send(odometry)
        if self._slow_due(now):
            self._slow_step(now)
        elif controller.task_space.speed_limit.is_raised:  # a throw cannot wait for its fingers
            self._take_joint_targets()
        self._announce()
        return setpoint is not None

    def estop(self) -> Reply:
        self._supervisor.estop()
        self._estop_is_new = True
        self._announce_halts()
        return Reply(True, "damping until reset")

    def _confirm_estop(self, state: JointState) -> None:
        """The plant serves `estop` too, and a request may have reached it alone."""
        has_just_begun = self.is_estopped and state.stamp - self._supervisor.since < MAX_GAP
        if not (self._estop_is_new or has_just_begun):
            self._supervisor.estop()

    def _stop(self, *, link_lost: bool = False) -> Reply:
        self._stops += 1
        self._announce_halts()
        return self.controller.stop(link_lost=link_lost)

    def _announce_halts(self) -> None:
        """A stop is news even when no behavior runs: a mission may be about to start one."""
        if (halts := self._stops + self.estops) != self._halts:
            self._halts = halts
            self._send_halts(float(halts))

    def status(self) -> Status:
        controller, supervisor = self.controller, self._supervisor
        joint, temperature, _ = controller.health.hottest()
        if not controller.sources.takes_targets():
            controller.task_space.targets.discard_unread("no behavior that follows it is running")
        warnings = {
            "waiting": controller.not_ready(),
            "derated": ", ".join(controller.limiter.derated()),
            "joint_targets": self._target_problem or self._held_back(),
            topics.GRIP_FORCE.name: self._grip_problem,
            **controller.task_space.warnings(),
        }
        short = [warnings["out_of_reach"], *controller.posture.stopped_short()]
        warnings["out_of_reach"] = ", ".join(filter(None, short))
        values = {name: text for name, text in warnings.items() if text}
        level = Level.WARN if values else Level.OK
        values |= {FAULT + name: cause for name, cause in supervisor.faults.items()}
        values |= {"mode": controller.mode, "hottest": f"{joint} {temperature:.0f} °C"}
        if (speed_limit := controller.task_space.speed_limit.value) != DEFAULT:
            values["speed_limit"] = f"{speed_limit:g} m/s"
        if limited := controller.limiter.take_limited():
            values["limited"] = ", ".join(limited)
        if not math.isnan(controller.health.charge):
            values["battery"] = f"{controller.health.charge:.0%}"
        if supervisor.faults or controller.mode in (Mode.ESTOP, Mode.FALLBACK):
            level = Level.ERROR
        return Status("controller", level, "; ".join([controller.mode, *supervisor.faults]), values)

    def _held_back(self) -> str:
        """Why joints are not at their targets, if the controller keeps them from there."""
        if too_hot := self.controller.homing.too_hot:
            return f"only fingers follow them, because {too_hot}"
        short = ", ".join(self.controller.posture.stopped_short())
        return short and f"stopped short of a self-collision: {short}"

    def _reset(self) -> Reply:
        mode, distrusted = self._supervisor.mode, self._supervisor.distrusted
        # A node that was away has not seen how the behavior went.
        if self._supervisor.clock.is_paused and distrusted:
            return Reply(False, f"{self._supervisor.way_on()}; reset after that")
        if self._supervisor.committed and (distrusted or mode == Mode.SET_DOWN):
            return Reply(False, f"{mode} must first end; reset after that")
        if self.controller.mode == Mode.FALLBACK and (why := self.controller.take_back()):
            return Reply(False, f"{why}; reset after that")
        cleared = [*self._supervisor.faults, *(["estop"] * self.is_estopped)]
        self._supervisor.reset()
        self.controller.health.expect_nobody()
        self.controller.health.check_readings()  # before any start can slip in
        self._announce_faults()
        return Reply(True, f"cleared {', '.join(cleared)}" if cleared else "nothing was latched")

    def _slow_step(self, now: float) -> None:
        controller = self.controller
        if controller.health.check(now):
            controller.meet_heat()
        self._follow_plant()
        controller.task_space.speed_limit.listen()
        self._take_joint_targets()
        if controller.grippers.active or self._gripping:
            self._step_grippers(now)
        if problem := controller.task_space.take_unsolved():
            self._send_unsolved(problem)  # for the recorder to save, so that no disk holds us up

    def _take_joint_targets(self) -> None:
        for targets in unread(self._targets):
            try:
                self.controller.aim(targets)
                self._target_problem = ""
            except AtlasError as error:
                if not self._target_problem:
                    logger.warning("ignoring targets/joints: %s", error)
                self._target_problem = str(error)

    def _follow_plants_estimate(self) -> None:
        """The plant publishes `odom` meanwhile, which must not jump when we carry on."""
        estimator, state = self.controller.estimator, self.controller.sensors.state
        if state and (estimate := self._plants_estimates()):
            estimator.resume(estimate, state.stamp, estimator.lowest_point(estimate, state))

    def _follow_plant(self) -> None:
        """Latch an earlier controller's faults, and park a robot that cannot wait for `reset`."""
        faults = self._supervisor.faults
        if (inherited := self._inherited()) and inherited.name != self._identity:
            for name in inherited.values:  # the plant has reacted to them already
                faults.setdefault(name, inherited.values[name])
        if self.controller.mode == Mode.FALLBACK and not PARKING_FAULTS.isdisjoint(faults):
            self.controller.start(PARK)

    def _step_grippers(self, now: float) -> None:
        grippers, state = self.controller.grippers, self.controller.sensors.state
        if (force := self._grip_forces()) is not None:
            try:
                grippers.set_force(force)
                self._grip_problem = ""
            except AtlasError as error:
                self._grip_problem = f"ignored: {error}"
        if state and self._grasp_due(now):
            self._send_grasp(grippers.grasp(state))
            self._gripping = grippers.active

    def _announce(self) -> None:
        supervisor, owners = self._supervisor, self.controller.arbiter.owners
        self._announce_halts()
        if owners != self._owners:
            self._owners = owners
            self._send_in_control(" ".join(sorted(set(owners.values()))))
        if self.controller.sensors.state:  # until the plant is heard, `passive` might be untrue
            self._announce_mode()
        while supervisor.news:
            self._send_status(supervisor.news.pop(0))
        self._announce_faults()

    def _announce_mode(self) -> None:
        mode, clock = self.controller.mode, self._supervisor.clock
        if mode == self._mode and clock is self._clock:
            return
        self._clock = clock
        self._send_clock(BehaviorClock(mode, clock.started) if mode == Mode.FALLBACK else clock)
        if mode != self._mode:
            self._mode = str(mode)
            self._send_mode(self._mode)
            logger.info("mode: %s", self._mode)

    def _announce_faults(self) -> None:
        """The plant keeps them for the next controller, should this one die."""
        if (faults := self._supervisor.faults) != self._announced_faults:
            for name, cause in faults.items():
                if name not in (self._announced_faults or ()):
                    logger.error("fault %s: %s", name, cause)
            self._announced_faults = dict(faults)
            self._send_faults(Status(self._identity, values=self._announced_faults))

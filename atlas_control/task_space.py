"""Whole-body control as a source of commands: when it runs, on what goals, and how it lets go."""

import io
import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cache

import numpy as np
import pinocchio

from atlas_control.arbiter import Claim
from atlas_control.faults import WHOLE_BODY, RaiseFault
from atlas_control.state_estimator import StateEstimator
from atlas_control.targets import Targets
from atlas_control.whole_body.control import WholeBodyController
from atlas_control.whole_body.dynamics import PERIOD
from atlas_control.whole_body.frames import Pose
from atlas_control.whole_body.problem import NoSolution, Problem
from atlas_control.whole_body.tasks import Goals
from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.speed_limit import HandSpeedLimit
from atlas_core.msgs.topics import FEET, SPEED_LIMIT, TORSO
from atlas_core.msgs.types import HEADING, ODOM, JointState, Offer
from atlas_core.robot import Robot
from atlas_core.rotations import wrap_where
from atlas_core.timing import Every

PRIORITY = 30  # above the policies, which take over only when it lets go
LISTEN_PERIOD = 0.008  # s
RISEN_ANGLE = 0.3  # rad from home, of each joint of legs and waist
NEAR_TILT, NEAR_SPEED, NEAR_HEIGHT = 0.3, 0.15, 0.9  # rad, m/s, and share of standing height
SQUARE_DISTANCE, SQUARE_ANGLE = 0.12, 0.5  # m and rad by which a stance may differ from home's


class TaskSpace:
    """Runs whole-body control as a source for the arbiter, at no cost while it is released."""

    def __init__(
        self, robot: Robot, bus: Bus, estimator: StateEstimator, raise_fault: RaiseFault
    ) -> None:
        self._robot, self._estimator, self._raise = robot, estimator, raise_fault
        self.targets, self.speed_limit = Targets(bus), HandSpeedLimit(bus)
        self._solver = cache(lambda legs: WholeBodyController(robot, legs=legs))
        self._running: WholeBodyController | None = None
        self.has_legs = False
        self._parts: list[str] = []  # that take targets
        self._names: tuple[str, ...] = ()
        self._groups: Collection[str] = ()
        self._rising: Goals | None = None
        self._claim: Claim | None = None
        self._due, self._listen_due = Every(PERIOD), Every(LISTEN_PERIOD)
        frames = robot.target_frames
        self._soles = {
            foot: robot.urdf.placement(frames[foot])[0] for foot in FEET if foot in frames
        }
        links = [frames[part] for part in (*FEET, TORSO) if part in frames]
        self._trunk = robot.indices(j for link in links for j in robot.urdf.joints_above(link))
        self._unsolved: Problem | None = None

    def prepare(self, behaviors: Iterable[Behavior]) -> None:
        """Build these behaviors' controllers now, since that takes many ticks."""
        for behavior in behaviors:
            if groups := behavior.whole_body_groups:
                self._solver(self._robot.is_carried_by(groups))

    @property
    def is_running(self) -> bool:
        return self._running is not None

    def has_risen(self, state: JointState) -> bool:
        """Whether `rise` has led to a stance from which a policy can take the legs."""
        solver, robot = self._running, self._robot
        if solver is None or self._rising is None or not solver.at_rest:
            return False
        bends = wrap_where(robot.continuous, state.position - robot.home)[self._trunk]
        return bool(np.abs(bends).max() < RISEN_ANGLE) and self.is_nearly_upright()

    def is_nearly_upright(self) -> bool:
        """Whether the robot stands still and about upright, with its feet side by side."""
        solver, estimator = self._running, self._estimator
        return (
            solver is not None
            and solver.standing
            and estimator.tilt < NEAR_TILT
            and estimator.speed < NEAR_SPEED
            and estimator.position[2] > NEAR_HEIGHT * estimator.standing_height
            and not self._squaring_step(solver)
        )

    def release(self) -> None:
        if self._running is not None:
            if self._rising is None:  # or a limit that is meant for the next behavior would be lost
                self.speed_limit.fall_back()
            self._running, self.has_legs, self._rising = None, False, None
            self.targets.forget()

    def take(self, groups: Collection[str], state: JointState, last: Floats | None) -> None:
        """Take over these joint groups from the setpoint `last`, unless it has them already."""
        self._rising = None
        if self._running is not None and groups == self._groups:
            return
        robot, self._groups = self._robot, groups
        self.has_legs = robot.is_carried_by(groups)
        self._running = solver = self._solver(self.has_legs)
        solver.start(state, self._estimator, last)
        walks = robot.file.floating and not self.has_legs
        self.targets.keep_in(HEADING if walks else ODOM, solver.heading())
        self._parts = [part for part in robot.target_frames if self.has_legs or part not in FEET]
        self._names = tuple(robot.joints[joint] for joint in solver.columns)
        self._due, self._listen_due = Every(PERIOD), Every(LISTEN_PERIOD)

    def rise(self, state: JointState) -> None:
        """Drop the targets, and stand up with the feet side by side. The arms keep their angles."""
        if (solver := self._running) is None:
            return
        if self._rising is not None:
            if solver.standing and not self._rising.poses:  # a step that had begun may have ended
                self._rising = replace(self._rising, poses=self._squaring_step(solver))
            return
        posture = state.position.copy()
        posture[self._trunk] = self._robot.home[self._trunk]
        self._rising = Goals(self._squaring_step(solver), posture=posture)
        self.targets.forget()
        self.speed_limit.fall_back()

    def claim(self, state: JointState) -> Claim | None:
        """Solve the QP if it is due, and return the claim for its joints. A failure is a fault."""
        if (solver := self._running) is None:
            return None
        if not self._due(state.stamp):
            return self._claim
        elapsed = max(PERIOD, self._robot.period)
        if solver.recovering:  # or the arms that upset the balance would do so again at once
            self.speed_limit.fall_back()
        solver.limit_speed(self.speed_limit.value, elapsed)
        if (goals := self._rising) is None:
            heading = solver.heading()
            if self._listen_due(state.stamp) or self.speed_limit.is_raised:
                self.targets.listen(state.stamp, self._parts, heading)
            poses = solver.poses()
            goals = self.targets.goals(state.stamp, elapsed, poses, heading, solver.speed_limit)
        try:
            setpoint = solver.step(state, goals)
        except NoSolution as error:
            self._unsolved = error.problem
            self._raise("qp_unsolvable", str(error))
            self.release()
            return None
        offer = Offer(state.stamp, self._names, setpoint, WHOLE_BODY, PRIORITY, math.inf)
        self._claim = Claim(WHOLE_BODY, offer, self._groups)
        return self._claim

    def warnings(self) -> dict[str, str]:
        ignored = {
            f"targets/{part}": f"ignored: {why}" for part, why in self.targets.problems.items()
        }
        if problem := self.speed_limit.problem:
            ignored[SPEED_LIMIT.name] = f"ignored: {problem}"
        far = self._running.out_of_reach() if self._running else []
        return ignored | {"out_of_reach": ", ".join(far)}

    def take_unsolved(self) -> bytes | None:
        """The problem that had no solution, as an .npz file."""
        if self._unsolved is None:
            return None
        file, problem, self._unsolved = io.BytesIO(), self._unsolved, None
        np.savez(file, **problem._asdict())
        return file.getvalue()

    def _squaring_step(self, solver: WholeBodyController) -> dict[str, Pose]:
        """Where a raised foot, or else the right one, belongs, if it is not about there."""
        poses = solver.poses()
        raised = poses[FEET[0]].translation[2] > poses[FEET[1]].translation[2] + 0.02
        moved, stance = FEET if raised else FEET[::-1]
        place = poses[stance] * pinocchio.SE3(np.eye(3), self._soles[moved] - self._soles[stance])
        error = place.actInv(poses[moved])
        square = (
            math.hypot(*error.translation[:2]) < SQUARE_DISTANCE
            and np.linalg.norm(pinocchio.log3(error.rotation)) < SQUARE_ANGLE
        )
        return {} if square else {moved: place}

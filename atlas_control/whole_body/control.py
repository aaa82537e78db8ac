"""One tick of whole-body control, by task-space inverse dynamics.

A weighted QP finds the accelerations and foot wrenches that best serve the tasks of `reach.py` and
`balance.py`, within the limits of `constraints.py` and `obstacles.py`. The equations of motion then
give the torques, and `joint_impedance.py` makes a setpoint of them.
"""

import math
from dataclasses import replace

import numpy as np
import pinocchio

from atlas_control.state_estimator import StateEstimator
from atlas_control.whole_body import constraints
from atlas_control.whole_body.balance import BalanceTasks
from atlas_control.whole_body.disturbance_observer import DisturbanceObserver
from atlas_control.whole_body.dynamics import BASE, PERIOD, Dynamics
from atlas_control.whole_body.footsteps import LegGeometry
from atlas_control.whole_body.frames import Pose
from atlas_control.whole_body.joint_impedance import JointImpedance
from atlas_control.whole_body.kinematic_ik import Configuration, KinematicIk
from atlas_control.whole_body.leg_load import LegLoadLimit
from atlas_control.whole_body.local_planner import LocalPlanner
from atlas_control.whole_body.obstacles import Floor, SelfCollision
from atlas_control.whole_body.problem import clear, empty_qp, problem_of, solve
from atlas_control.whole_body.reach import ReachTasks
from atlas_control.whole_body.step_plan import StepPhase
from atlas_control.whole_body.tasks import Goals
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.msgs.speed_limit import DEFAULT, speed_up
from atlas_core.msgs.topics import FEET
from atlas_core.msgs.types import JointState
from atlas_core.robot import Robot
from atlas_core.robot.end_stops import MARGIN
from atlas_core.rotations import matrix_yaw, yaw_rotation

MAX_ELAPSED = 3 * PERIOD  # nothing is integrated across more of a gap
ARM_SPEED, LEG_SPEED = 0.2, 0.55  # of no-load speed; an arm's grows with the speed limit
LIMIT_FALL = 4.0  # m/s² at which the speed limit comes down, so that a quick hand can still brake
KNEE_BEND = 0.5  # of its bend at home, which a knee keeps so that it never locks
PRESSING = 0.6  # of a spring's largest torque: a hand held back so hard has met something
STILL, UPRIGHT, AT_HEIGHT = 0.05, 0.08, 0.03  # m/s, rad and m within which it is at rest


class WholeBodyController:
    """Turns task-space goals into a setpoint for the joints at `columns`.

    Without `legs`, a policy or a stand carries the base, and the QP has only the joints above it.
    """

    def __init__(self, robot: Robot, *, legs: bool) -> None:
        needed = FEET if legs and robot.file.floating else ()
        if missing := [name for name in needed if name not in robot.target_frames]:
            raise AtlasError(f"{robot.path}: to stand, 'targets' needs {' and '.join(missing)}")
        self._robot = robot
        self._dynamics = dynamics = Dynamics(robot, legs=legs)
        if not dynamics.joints:
            raise AtlasError(f"{robot.path}: 'targets' names no hand or torso that a joint moves")
        self.columns = dynamics.columns
        self._legs = LegGeometry(robot, dynamics) if dynamics.stands else None
        self._springs = JointImpedance(robot, dynamics)
        self._is_leg = np.isin(dynamics.joints, robot.leg_joints)
        self._joint_limits = self._limit_joints()
        self._torque_limits = constraints.TorqueLimits(robot, dynamics)
        self._motion = constraints.EquationsOfMotion(dynamics)
        self._passive = constraints.passive_joints(robot, dynamics)
        self._obstacles = SelfCollision(robot, dynamics), Floor(robot, dynamics)
        self._ik = ik = KinematicIk(robot, self._joint_limits, legs=legs)
        self._planner = LocalPlanner(robot, dynamics, ik, self._springs.arms, self._configuration)
        self._balance: BalanceTasks | None = None
        self._qp = empty_qp(dynamics.size + 6 * len(dynamics.feet))

    def start(self, state: JointState, estimator: StateEstimator, last: Floats | None) -> None:
        """Take over, with both feet down, from the last setpoint for all joints."""
        self._observer = DisturbanceObserver(self._dynamics, state, estimator)
        self._reach = ReachTasks(self._robot, self._dynamics, self._springs.arms)
        self._balance = BalanceTasks(self._dynamics, self._legs) if self._legs else None
        self._leg_load = self._legs and LegLoadLimit(self._robot, self._dynamics, self._legs)
        self._planner.forget()
        for obstacle in self._obstacles:
            obstacle.forget()
        self._springs.start(state, last)
        self._stamp, self._goals = state.stamp, Goals()
        self._acceleration: Floats = np.zeros(self._dynamics.size)
        self.speed_limit = 0.0  # m/s of the hands, as it acts now
        self.limit_speed(DEFAULT, 0.0)

    def limit_speed(self, limit: float, elapsed: float) -> None:
        """Move `speed_limit` towards `limit` (m/s). It is raised only with both feet down."""
        limit = limit if self.standing else min(limit, DEFAULT)
        if self.speed_limit > DEFAULT:
            limit = max(limit, self.speed_limit - LIMIT_FALL * elapsed)
        if limit != self.speed_limit:
            self.speed_limit = limit
            self._joint_limits.speed = self._joint_speeds(limit)
            for obstacle in (*self._obstacles, *self._ik.obstacles):
                obstacle.allow_for(limit)

    def step(self, state: JointState, goals: Goals) -> Floats:
        """The setpoint for the next `PERIOD`. Raises `NoSolution`, after which `start` is due."""
        dynamics, observer, balance = self._dynamics, self._observer, self._balance
        elapsed, self._stamp = min(max(state.stamp - self._stamp, 0.0), MAX_ELAPSED), state.stamp
        self._goals = goals = self._observe(state, elapsed, goals)
        self._position, standing = state.position, self.standing
        if not standing:
            self._planner.forget()
        allowed, pace = self._springs.strain < PRESSING, min(self.speed_limit / DEFAULT, 1.0)
        goals = self._planner.step(elapsed, goals, allowed=allowed, pace=pace)
        waypoint = self._planner.waypoint
        if balance and balance.gait.recovering:  # arms and waist are needed to keep the balance
            goals = replace(goals, poses={}, posture=state.position)

        qp = self._qp
        clear(qp)
        self._motion.add(qp, observer.disturbance, observer.mass_ratio)
        hovering = balance is not None and balance.gait.phase is StepPhase.HOVER
        self._reach.speed_limit = self.speed_limit
        self._reach.add(qp, elapsed, goals, waypoint, standing=standing, hovering=hovering)
        if balance:
            balance.add(qp, elapsed, goals, waypoint, self._reach.pull, observer.disturbance)
            self._springs.leak = balance.leak
            if self._leg_load and self.standing:
                self._leg_load.add(qp, balance.gait.max_base_height)
        rows, bias = self._motion.torques
        if self._passive:
            rows, bias = self._passive.add(qp, state.position, rows, bias)
        self._torque_limits.add(qp, rows, bias)
        self._joint_limits.add(qp, dynamics)
        for obstacle in self._obstacles:
            obstacle.add(qp, state.position)

        solution = solve(problem_of(qp))
        self._acceleration = solution[: dynamics.size]
        torque = rows.dot(solution) + bias
        if self._leg_load:
            self._leg_load.observe(torque, elapsed)
        return self._springs.setpoint(solution[dynamics.driven], torque, elapsed)

    def poses(self) -> dict[str, Pose]:
        """Where the target frames are, in odom."""
        return {name: self._dynamics.frames[name].pose for name in self._robot.target_frames}

    def heading(self) -> Pose:
        """The level frame on the floor under the base, in odom."""
        (x, y, _), yaw = self._observer.position.tolist(), matrix_yaw(self._observer.rotation)
        return pinocchio.SE3(yaw_rotation(yaw), np.array([x, y, 0.0]))

    def out_of_reach(self) -> list[str]:
        """The frames that are far from their goals, and come no nearer."""
        feet = self._balance.out_of_reach(self._goals) if self._balance else []
        return self._reach.out_of_reach() + feet

    @property
    def standing(self) -> bool:
        """Whether both feet are down, with no step to come."""
        return self._balance is None or self._balance.gait.standing

    @property
    def recovering(self) -> bool:
        """Whether it is stepping to stop a fall."""
        return self._balance is not None and self._balance.gait.recovering

    @property
    def at_rest(self) -> bool:
        """Whether it stands still and upright at its height, so that a policy can take the legs."""
        if self._balance is None:
            return True
        base = self._dynamics.frames[BASE]
        return bool(
            self.standing
            and math.hypot(*self._dynamics.com_velocity) < STILL
            and base.rotation[2, 2] > math.cos(UPRIGHT)
            and abs(base.position[2] - self._balance.base_task.height) < AT_HEIGHT
        )

    def _configuration(self) -> Configuration:
        base = self._observer.position.copy(), self._observer.rotation.copy()
        return Configuration(self._position, *base, self._dynamics.com_xy)

    def _observe(self, state: JointState, elapsed: float, goals: Goals) -> Goals:
        """Update the state. Goals move with a carried base, as they were given before it moved."""
        observer = self._observer
        before = self.heading() if self._robot.file.floating and not self._balance else None
        settled = self._balance is not None and self._balance.gait.settled
        observer.update(state, self._acceleration, elapsed, integrate=settled)
        if self._balance:
            observer.anchor(self._balance.foothold_error(elapsed), elapsed)
        if before is None:
            return goals
        moved = self.heading() * before.inverse()
        return replace(goals, poses={name: moved * pose for name, pose in goals.poses.items()})

    def _limit_joints(self) -> constraints.JointLimits:
        robot, columns = self._robot, self.columns
        lower, upper = robot.lower[columns] + MARGIN, robot.upper[columns] - MARGIN
        for knee in self._legs.knees if self._legs else []:
            bend = KNEE_BEND * robot.home[columns[knee]]
            (lower if bend > 0 else upper)[knee] = bend
        return constraints.JointLimits(lower, upper, self._joint_speeds(DEFAULT))

    def _joint_speeds(self, speed_limit: float) -> Floats:
        shares = np.where(self._is_leg, LEG_SPEED, ARM_SPEED)
        for arm in self._springs.arms.values():
            shares[arm] = min(ARM_SPEED * speed_up(speed_limit), LEG_SPEED)
        return shares * self._robot.no_load_speed[self.columns]

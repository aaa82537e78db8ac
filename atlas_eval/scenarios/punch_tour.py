"""`atlas eval punch_tour`: 90 s of waypoints, while the robot is punched and its arms are moved.

The figures are those of the public ranking of G1 policies, rhoyn/teleop-walking-benchmark. As
there, the policy drives the plant with no controller between them, so no safety reaction counts.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.types import KD, KP, POSITION
from atlas_core.rotations import in_heading_frame
from atlas_eval.policy_loop import PolicyLoop
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_sim.body_plan import BodyPlan
from atlas_sim.ground_truth import MAX_BENT_TILT, GroundTruth
from atlas_sim.perturbations import Perturbations
from atlas_sim.plant import Plant
from atlas_stack.lockstep import Watcher
from atlas_stack.options import NO_STANDBY
from atlas_stack.preflight import preflight

WAYPOINT_TIME = 5.0  # s for each
CENTRE, RADIUS = (0.3, 0.0), 0.75  # m, of the disc in which they lie
STEERING_GAIN = 1.5  # 1/s, from the error of position or heading to the command
ARRIVED, STRAYED = np.array([0.1, 0.05]), np.array([0.2, 0.12])  # m and rad: steering ends, resumes
PUNCH_STEPS = range(5, 9)  # of `TRIAL_PERIOD` after each new waypoint: 0.08 s, from 0.1 s on
FIRST_CEILING, RAMP_TIME = 1 / 3, 60.0  # of the greatest force, and s until that is the ceiling
ARM_STEPS, ARM_STEP, ARM_ATTEMPTS = 25, 0.06, 8  # steps of a random walk, and rad at most in each
ARM_KP, ARM_KP_PER_TORQUE, ARM_KD_PER_KP = 14.25, 0.57, 0.0637  # N·m/rad at least, 1/rad and s
FALLEN_HEIGHT = 0.2  # m, of the base


class PunchTourSettings(Record):
    """The `--set` keys of the punch tour."""

    policy: str = ""  # a file; by default the shipped walker for the robot
    waypoints: int = Field(default=18, ge=1, le=720)
    force: NonNegativeFloat = 500.0  # N at most
    crouch: NonNegativeFloat = 0.0  # m below standing height
    # What a policy with outputs for the arms is told of them: that they obey it, or the truth.
    arms_seen: Literal["obeying", "measured"] = "obeying"


class WanderingArms:
    """A random walk of both arms in mirror image, with the hands in front and below the neck."""

    def __init__(self, plan: BodyPlan) -> None:
        self._plan, robot = plan, plan.robot
        if len(plan.arms) != 2 or not 0 < len(plan.arms[0]) == len(plan.arms[1]):
            raise AtlasError(f"{robot.path}: the punch tour needs two 'hands', on arms alike")
        self._first, self._second = map(robot.indices, plan.arms)
        self.joints = np.r_[self._first, self._second]
        first, second = (np.array([plan.data.joint(j).xaxis for j in arm]) for arm in plan.arms)
        self._signs = np.sign((first * [-1, 1, -1] * second).sum(axis=1))
        self._rearmost = self._hand(robot.home)[:, 0].min()
        self._highest = plan.data.joint(plan.arms[0][0]).xanchor[2]

    def targets(self, rng: np.random.Generator) -> Iterator[Floats]:
        """Yields the positions of `joints`, one for each `TRIAL_PERIOD`."""
        pose = self._plan.robot.home
        while True:
            goals = (self._wander(pose, rng) for _ in range(ARM_ATTEMPTS))
            goal = next(filter(self._is_allowed, goals), pose)
            yield from np.linspace(pose, goal, ARM_STEPS + 1)[1:, self.joints]
            pose = goal

    def _wander(self, pose: Floats, rng: np.random.Generator) -> Floats:
        robot, first, goal = self._plan.robot, self._first, pose.copy()
        for step in rng.uniform(-ARM_STEP, ARM_STEP, (ARM_STEPS, len(first))):
            goal[first] = (goal[first] + step).clip(robot.lower[first], robot.upper[first])
        goal[self._second] = robot.home[self._second] + self._signs * (goal - robot.home)[first]
        return goal

    def _is_allowed(self, pose: Floats) -> bool:
        hand = self._hand(pose)
        return bool(hand[:, 0].min() >= self._rearmost and hand[:, 2].max() <= self._highest)

    def _hand(self, pose: Floats) -> Floats:
        """The first hand's wrist and tip, which is as far again as its centre of mass."""
        data = self._plan.posed(pose)
        hand = data.body(self._plan.robot.file.hands[0])
        return np.array([hand.xpos, 2 * hand.xipos - hand.xpos])


class TourWaypoint:
    """A random place and heading, and the proportional steering towards it."""

    def __init__(self, rng: np.random.Generator) -> None:
        bearing, self._heading = rng.uniform(0, math.tau, 2)
        way = RADIUS * math.sqrt(rng.random()) * np.array([math.cos(bearing), math.sin(bearing)])
        self._place, self._reached = CENTRE + way, np.zeros(2, bool)
        self.errors = np.zeros(2)  # m and rad, when last steered

    def steer(self, pose: Floats) -> Floats:
        """Returns the velocity command for a robot at this x, y and heading."""
        way = in_heading_frame(np.r_[self._place - pose[:2], 0], np.asarray(pose[2]))[:2]
        turn = math.remainder(self._heading - pose[2], math.tau)
        self.errors = np.array([math.hypot(*way), abs(turn)])
        self._reached = self.errors < np.where(self._reached, STRAYED, ARRIVED)
        return np.asarray(STEERING_GAIN * np.r_[way, turn] * ~self._reached[[0, 0, 1]])


def punch_force(time: float, greatest: float, rng: np.random.Generator) -> Floats:
    """Draws a punch (N) from any direction, with half to all of the ceiling at this time."""
    ceiling = greatest * np.interp(time, (0, RAMP_TIME), (FIRST_CEILING, 1))
    direction = rng.standard_normal(3)
    return np.asarray(ceiling * rng.uniform(0.5, 1) * direction / np.linalg.norm(direction))


class PunchTourTrial:
    """Steers a walking policy from waypoint to waypoint, and reports how long it stays up."""

    units = {"survival": "s", "waypoint_error": "m", "heading_error": "rad"}

    def __init__(self, request: EvalRequest) -> None:
        self._settings = settings = request.settings(PunchTourSettings)
        named = (settings.policy,) if settings.policy else ()
        self._stack = stack = preflight(replace(request.options, policy=named, standby=NO_STANDBY))
        walker = next(iter(stack.loaded[topics.POLICY]), None)
        if walker is None:
            raise AtlasError(f"{stack.robot.path}: no shipped walker fits it: --set policy=FILE")
        if not walker.behavior.balances:
            raise AtlasError(
                f"the punch tour is for a policy that walks: not {walker.behavior.name}"
            )
        self._walker, self._arms = walker, WanderingArms(BodyPlan(stack.robot))

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, arm_rng = np.random.default_rng([seed, index]).spawn(2)
        robot, settings, arms = self._stack.robot, self._settings, self._arms.joints
        plant = Plant(robot, self._stack.options.scene, int(rng.integers(2**31)))
        truth, perturbations = GroundTruth(plant), Perturbations(plant)
        loop = PolicyLoop(plant, self._walker, arms, feigns=settings.arms_seen == "obeying")
        loop.setpoint[KP, arms] = np.maximum(ARM_KP, ARM_KP_PER_TORQUE * robot.peak_torque[arms])
        loop.setpoint[KD, arms] = ARM_KD_PER_KP * loop.setpoint[KP, arms]
        loop.send_height(self._walker.policy.contract.commands.height[1] - settings.crouch)
        joints = [name for name in robot.joints if name not in robot.finger_joints]
        arm_targets, waypoints = self._arms.targets(arm_rng), list[TourWaypoint]()
        steps, failure = round(WAYPOINT_TIME / TRIAL_PERIOD), None
        for step in range(settings.waypoints * steps):
            if step % steps == 0:
                waypoints.append(TourWaypoint(rng))
                joint, force = rng.choice(joints), punch_force(plant.time, settings.force, rng)
            loop.send_velocity(waypoints[-1].steer(truth.planar_pose))
            loop.setpoint[POSITION, arms] = next(arm_targets)
            while plant.time < (step + 1) * TRIAL_PERIOD - robot.period / 2:
                if step % steps in (*PUNCH_STEPS, PUNCH_STEPS.stop):
                    perturbations.push_at(joint, force * (step % steps in PUNCH_STEPS))
                loop.step()
                if watch:
                    watch(plant)
            if not truth.height(truth.base.position) > FALLEN_HEIGHT or truth.fall(MAX_BENT_TILT):
                failure = f"fell after {plant.time:.1f} s"
                break
        errors = np.mean([waypoint.errors for waypoint in waypoints], axis=0).tolist()
        return TrialResult(failure, dict(zip(self.units, [plant.time, *errors], strict=True)))

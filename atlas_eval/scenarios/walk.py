"""`atlas eval walk` and `drive`: any behavior that follows velocity commands.

The robot gets random commands, a payload, moving arms and one shove. It must stay up and follow.
"""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Record, parse
from atlas_core.msgs import topics
from atlas_core.msgs.types import JointValues
from atlas_core.timing import Every
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_eval.velocity_judge import VelocityJudge
from atlas_policy.contract import Commands
from atlas_sim.body_plan import BodyPlan
from atlas_sim.command_ranges import WALKING, command_ranges
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.perturbations import Shove
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.stack import Stack

COMMAND_TIME = 5.0  # s for which each random command holds
POSE_TIME = 2.0  # s between new targets for the upper body
PATCH_TIME = 2.0  # s for which a slippery patch is under the feet: about a metre of a walk
POSE_ATTEMPTS = 30
PAYLOAD, SHOVE = 10.0, 40.0  # kg and N·s by default, for a `heft` of 1
MAX_SELF_CONTACT = 50.0  # N, for a `heft` of 1


class WalkSettings(Record):
    """The `--set` keys of the walking trial. Some defaults depend on the robot and on `range`."""

    range: Literal["usual", "full"] = "usual"  # or all that the policy's contract offers
    duration: float = Field(default=20.0, gt=WALKING.settling_time, le=3600)  # s
    payload: NonNegativeFloat  # kg at most, shared between the hands
    shove: NonNegativeFloat  # N·s, once, level, on the heaviest link
    arms: NonNegativeFloat = 1.0  # rad at most by which each arm joint leaves its home
    lean: NonNegativeFloat = 0.0  # rad at most, of the trunk's pitch
    twist: NonNegativeFloat = 0.0  # rad at most, of the trunk's yaw
    crouch: NonNegativeFloat = 0.0  # m at most below standing height
    patch: PositiveFloat | None = None  # the friction of a patch, met once and without warning
    launch: PositiveFloat | None = None  # m/s; the time to this forward speed is measured


UNDISTURBED = {"payload": 0.0, "shove": 0.0, "arms": 0.0}
FULL_TRUNK = {"lean": 0.8, "twist": math.pi}


def full_range(
    offered: Commands, crouch: float, rng: np.random.Generator
) -> Iterator[tuple[Floats, float]]:
    """Yields velocities and crouches: a corner of the ranges, its opposite, then two at random."""
    ends = np.array([offered.forward, offered.sideways, offered.turn]).T
    while True:
        corner = rng.integers(2, size=3)
        commands: list[tuple[Floats, float]] = [
            (ends[side, range(3)], crouch * rng.integers(2)) for side in (corner, 1 - corner)
        ]
        commands += [(rng.uniform(*ends), rng.uniform(0, crouch)) for _ in range(2)]
        first = rng.choice([0, 2, 3])  # so that the reversal may come at any time
        yield from commands[first:] + commands[:first]


class TrialGauges:
    """Measures what is reported beside the errors: travel, launch, the shove and self-contact."""

    units = {"travel": "m", "launch_time": "s", "shove": "N·s", "speed_at_shove": "m/s"}
    units |= {"self_contacts": "times", "self_contact_force": "N"}

    def __init__(self, truth: GroundTruth, launch: float | None) -> None:
        self._truth, self._launch, self._start = truth, launch, truth.base.position
        self.figures = dict.fromkeys(
            ("travel", "shove", "self_contacts", "self_contact_force"), 0.0
        )
        self._was_touching, self._speed = False, 0.0

    def watch(self, time: float) -> None:
        truth, figures = self._truth, self.figures
        velocity, pressing = truth.base_velocity, truth.hardest_self_contact()[1]
        away = math.hypot(*(truth.base.position - self._start)[:2])
        figures["travel"] = max(figures["travel"], away)
        if self._launch and velocity[0] >= self._launch:
            figures.setdefault("launch_time", time)
        if force := truth.outside_force():
            figures["shove"] += force * TRIAL_PERIOD
            figures.setdefault("speed_at_shove", self._speed)
        figures["self_contacts"] += pressing > 0 and not self._was_touching
        figures["self_contact_force"] = max(figures["self_contact_force"], pressing)
        self._was_touching, self._speed = pressing > 0, math.hypot(*velocity[:2])


class WalkTrial:
    """Drives the stack's first behavior with velocity commands while it is disturbed."""

    units = VelocityJudge.units | TrialGauges.units

    def __init__(self, stack: Stack, request: EvalRequest) -> None:
        self.stack, self.behavior, self.velocity = stack, stack.given[0], request.velocity
        self._offered, robot = steered_commands(stack), stack.robot
        self._plan = plan = BodyPlan(robot)
        self._ranges = command_ranges(robot).at_pace(plan.pace)
        defaults = {"payload": PAYLOAD * plan.heft * (not plan.wheels)}
        defaults |= {"shove": SHOVE * plan.heft} | (UNDISTURBED if request.velocity else {})
        changes, (lowest, tallest) = dict(request.changes), self._offered.height
        if changes.get("range") == "full":
            defaults |= FULL_TRUNK | {"crouch": tallest - lowest}
        self.settings = settings = parse(WalkSettings, defaults | changes, "--set")

        self._reach = np.zeros(len(robot.joints))
        self._reach[robot.indices(joint for arm in plan.arms for joint in arm)] = settings.arms
        for axis, angle in (("y", settings.lean), ("z", settings.twist)):
            joints = plan.about(axis, plan.trunk)
            self._reach[robot.indices(joints)] = angle / max(len(joints), 1)
        for group in self.behavior.policy_groups:
            self._reach[robot.groups[group]] = 0

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng = np.random.default_rng([seed, index])
        settings, robot, (lowest, tallest) = self.settings, self.stack.robot, self._offered.height
        run = Lockstep(self.stack, seed=int(rng.integers(2**31)))
        run.observe(watch)
        run.perturbations.add_payload(rng.uniform(0, settings.payload))
        shove = Shove.sample(rng, settings.shove, settings.duration)
        patch_start = rng.uniform(0.1, 0.7) * settings.duration if settings.patch else math.inf
        judged_height = tallest if settings.crouch and lowest < tallest else None
        judge = VelocityJudge(self._ranges, self._plan, TRIAL_PERIOD, judged_height)
        gauges, commands = TrialGauges(run.truth, settings.launch), self._commands(rng)
        command_due = Every(COMMAND_TIME if self.velocity is None else 2 * settings.duration)
        pose_due, pose, failure = Every(POSE_TIME), robot.home, None

        run.start(self.behavior.name)
        for step in range(round(settings.duration / TRIAL_PERIOD)):
            time = step * TRIAL_PERIOD
            if command_due(time):
                velocity, crouch = next(commands)
                height = max(tallest - crouch, lowest)
                judge.commanded(time, self._offered.shaped(velocity, height), tallest - height)
                run.send(topics.HEIGHT_COMMAND, height)
            if pose_due(time):
                pose = self._next_pose(pose, run.truth, rng)
                run.send(topics.JOINT_TARGETS, JointValues(0.0, robot.joints, pose))
            run.send_velocity(velocity)
            run.perturbations.push(force := shove.force(time))
            slippery = 0 <= time - patch_start < PATCH_TIME
            if settings.patch and slippery:
                run.perturbations.set_friction(settings.patch)
            elif settings.patch:
                run.perturbations.restore_friction()
            if slippery or force.any():
                judge.disturbed(time)
            run.run(TRIAL_PERIOD)
            gauges.watch(time)
            if run.truth.has_fallen():
                failure = f"fell after {time:.1f} s"
                break
            judge.watch(time, run.truth)
        if not failure and (failed := run.failed_behavior):
            failure = failed.message
        failure = failure or judge.verdict() or self._unmet(gauges.figures)
        return TrialResult(failure, judge.metrics() | gauges.figures)

    def _commands(self, rng: np.random.Generator) -> Iterator[tuple[Floats, float]]:
        """Yields velocities, each with the depth (m) of a crouch."""
        settings = self.settings
        if self.velocity is not None:
            yield from repeat((np.array(self.velocity), rng.uniform(0, settings.crouch)))
        if settings.range == "full":
            yield from full_range(self._offered, settings.crouch, rng)
        while True:
            yield self._ranges.sample(rng), rng.uniform(0, settings.crouch)

    def _unmet(self, figures: dict[str, float]) -> str | None:
        if not math.isclose(figures["shove"], self.settings.shove, rel_tol=0.01):
            return f"the shove had {figures['shove']:.1f} of its {self.settings.shove:.1f} N·s"
        # Where the trial moves the upper body, a contact need not be the policy's fault.
        is_judged = self.settings.range == "full" and not self._reach.any()
        if is_judged and figures["self_contact_force"] > MAX_SELF_CONTACT * self._plan.heft:
            return f"its limbs struck each other with {figures['self_contact_force']:.0f} N"
        return None

    def _next_pose(self, pose: Floats, truth: GroundTruth, rng: np.random.Generator) -> Floats:
        """Draws a pose for the joints that the policy leaves free, on a collision-free path."""
        robot, reach = self.stack.robot, self._reach
        for _ in range(POSE_ATTEMPTS * bool(reach.any())):
            goal = np.clip(robot.home + rng.uniform(-reach, reach), robot.lower, robot.upper)
            if truth.is_path_clear(pose, goal):
                return goal
        return pose


def steered_commands(stack: Stack) -> Commands:
    """Returns the commands that the stack's first behavior takes, if it carries the robot."""
    if not stack.robot.is_carried_by(stack.given[0].policy_groups):
        raise AtlasError("the walking trial needs a floating robot, and a policy for its legs")
    return stack.loaded[topics.POLICY][0].policy.contract.commands

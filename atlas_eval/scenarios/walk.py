"""`atlas eval walk` and `drive`: any behavior that follows velocity commands.

The robot gets random commands, a payload, moving arms and one shove. It must not fall.
"""

import math
from dataclasses import replace

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.files import Record, parse
from atlas_core.msgs import topics
from atlas_core.msgs.types import JointValues
from atlas_core.timing import Every
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_sim.command_ranges import DRIVING, WALKING, CommandRanges, command_ranges
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.perturbations import Shove
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.stack import Stack

COMMAND_TIME = 5.0  # s for which each random command holds
POSE_TIME = 2.0  # s between new targets for the upper body
PATCH_TIME = 2.0  # s for which a slippery patch is under the feet: about a metre of a walk
POSE_ATTEMPTS = 30


class WalkSettings(Record):
    """The `--set` keys of the walking trial."""

    duration: float = Field(default=20.0, gt=WALKING.settling_time, le=3600)  # s
    payload: NonNegativeFloat = 10.0  # kg at most, shared between the hands
    shove: NonNegativeFloat = 40.0  # N·s, once, level, on the heaviest link
    arms: NonNegativeFloat = 1.0  # rad at most by which each arm joint leaves its home
    lean: NonNegativeFloat = 0.0  # rad at most, of the waist's pitch
    twist: NonNegativeFloat = 0.0  # rad at most, of the waist's yaw
    crouch: NonNegativeFloat = 0.0  # m at most below standing height
    patch: PositiveFloat | None = None  # the friction of a patch, met once and without warning
    launch: PositiveFloat | None = None  # m/s; the time to this forward speed is measured


UNDISTURBED = {"payload": 0.0, "shove": 0.0, "arms": 0.0}


class WalkJudge:
    """Compares each velocity command with the robot's mean velocity once that has settled."""

    def __init__(self, ranges: CommandRanges, launch: float | None) -> None:
        self._ranges, self._launch = ranges, launch
        self._start: Floats | None = None
        self._extremes = {"travel": 0.0}
        self._segments: list[tuple[Floats, list[Floats]]] = []
        self._steady_from = 0.0

    def commanded(self, time: float, velocity: Floats) -> None:
        """Notes that a new velocity command begins at this time."""
        self._segments.append((velocity, []))
        self._steady_from = time + self._ranges.settling_time

    def watch(self, time: float, truth: GroundTruth) -> None:
        position, velocity = truth.base.position, truth.base_velocity
        self._start = position if self._start is None else self._start
        away = math.hypot(*(position - self._start)[:2])
        self._extremes["travel"] = max(self._extremes["travel"], away)
        if self._launch and velocity[0] >= self._launch:
            self._extremes.setdefault("launch_time", time)
        if time >= self._steady_from and not truth.has_fallen():
            self._segments[-1][1].append(velocity)

    def metrics(self) -> dict[str, float]:
        steady = [(command, np.mean(seen, axis=0)) for command, seen in self._segments if seen]
        if not steady:
            return self._extremes
        commands, velocities = np.array(steady).transpose(1, 0, 2)
        errors = velocities - commands
        return {
            "velocity_error": float(np.linalg.norm(errors[:, :2], axis=1).mean()),
            "turn_error": float(np.abs(errors[:, 2]).mean()),
            "forward_speed": float(velocities[:, 0].mean()),
        } | self._extremes


class WalkTrial:
    """Drives the stack's first behavior with velocity commands while it is disturbed."""

    units = {"velocity_error": "m/s", "turn_error": "rad/s", "forward_speed": "m/s"}
    units |= {"travel": "m", "launch_time": "s"}

    def __init__(self, stack: Stack, request: EvalRequest) -> None:
        self.stack, self.behavior, self.velocity = stack, stack.given[0], request.velocity
        no_payload = {"payload": 0.0} if command_ranges(stack.robot) is DRIVING else {}
        changes = (UNDISTURBED if request.velocity else no_payload) | dict(request.changes)
        self.settings = parse(WalkSettings, changes, "--set")
        if not stack.robot.is_carried_by(self.behavior.policy_groups):
            raise AtlasError("the walking trial needs a floating robot, and a policy for its legs")

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng = np.random.default_rng([seed, index])
        settings, ranges = self.settings, command_ranges(self.stack.robot)
        judge = WalkJudge(ranges, settings.launch)
        run = Lockstep(self.stack, seed=int(rng.integers(2**31)))
        run.observe(watch)
        run.perturbations.add_payload(rng.uniform(0, settings.payload))
        shove = Shove.sample(rng, settings.shove, settings.duration)
        patch_start = rng.uniform(0.1, 0.7) * settings.duration if settings.patch else math.inf
        loaded = self.stack.loaded[topics.POLICY]
        tallest = max(each.policy.contract.commands.height[1] for each in loaded)
        command_due = Every(COMMAND_TIME if self.velocity is None else 2 * settings.duration)
        pose_due, robot = Every(POSE_TIME), self.stack.robot
        pose = robot.home

        run.start(self.behavior.name)
        for step in range(round(settings.duration / TRIAL_PERIOD)):
            time = step * TRIAL_PERIOD
            if command_due(time):
                velocity = ranges.sample(rng)
                velocity = velocity if self.velocity is None else np.array(self.velocity)
                judge.commanded(time, velocity)
                run.send(topics.HEIGHT_COMMAND, tallest - rng.uniform(0, settings.crouch))
            if pose_due(time):
                pose = self._next_pose(pose, run.truth, rng)
                run.send(topics.JOINT_TARGETS, JointValues(0.0, robot.joints, pose))
            run.send_velocity(velocity)
            begins = 0 <= time - shove.start < TRIAL_PERIOD
            if begins and math.hypot(*run.truth.base_velocity[:2]) >= ranges.shove_below:
                shove = replace(shove, start=shove.start + TRIAL_PERIOD)
            run.perturbations.push(shove.force(time))
            if settings.patch and 0 <= time - patch_start < PATCH_TIME:
                run.perturbations.set_friction(settings.patch)
            elif settings.patch:
                run.perturbations.restore_friction()
            run.run(TRIAL_PERIOD)
            judge.watch(time, run.truth)
            if run.truth.has_fallen():
                return TrialResult(f"fell after {time:.1f} s", judge.metrics())
        failed = run.failed_behavior
        return TrialResult(failed.message if failed else None, judge.metrics())

    def _next_pose(self, pose: Floats, truth: GroundTruth, rng: np.random.Generator) -> Floats:
        """Draws a pose for the joints that the policy leaves free, on a collision-free path."""
        robot, settings = self.stack.robot, self.settings
        reach = np.zeros(len(robot.joints))
        for group, joints in robot.groups.items():
            for joint in joints if group not in self.behavior.policy_groups else ():
                name = robot.joints[joint]
                reach[joint] = (
                    settings.arms * group.endswith("arm")
                    + settings.lean * name.startswith("waist_pitch")
                    + settings.twist * name.startswith("waist_yaw")
                )
        for _ in range(POSE_ATTEMPTS * bool(reach.any())):
            goal = np.clip(robot.home + rng.uniform(-reach, reach), robot.lower, robot.upper)
            if truth.is_path_clear(pose, goal):
                return goal
        return pose

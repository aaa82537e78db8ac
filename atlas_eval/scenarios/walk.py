"""Judged trials of a behavior that is steered, through the whole stack in lockstep."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.errors import AtlasError
from atlas_core.files import parse
from atlas_core.msgs import topics
from atlas_core.msgs.types import JointValues
from atlas_core.timing import Every
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult, Watcher
from atlas_sim import walk_trial
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.perturbations import Perturbations, Shove
from atlas_sim.walk_trial import DRIVING, WalkJudge, WalkSettings, command_ranges
from atlas_stack.lockstep import Lockstep
from atlas_stack.stack import Stack

POSE_ATTEMPTS = 30


@dataclass(frozen=True)
class WalkTrial:
    stack: Stack
    behavior: Behavior
    settings: WalkSettings
    velocity: Sequence[float] | None = None  # one steady command, in place of random ones

    units = {"velocity_error": "m/s", "turn_error": "rad/s", "forward_speed": "m/s"}
    units |= {"travel": "m", "launch_time": "s"}

    @classmethod
    def of(cls, stack: Stack, request: EvalRequest) -> Self:
        unladen = {"payload": 0.0} if command_ranges(stack.robot) is DRIVING else {}
        changes = (walk_trial.UNDISTURBED if request.velocity else unladen) | dict(request.changes)
        return cls(stack, stack.given[0], parse(WalkSettings, changes, "--set"), request.velocity)

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> TrialResult:
        if not self.stack.robot.is_carried_by(self.behavior.policy_groups):
            raise AtlasError("the walking trial needs a floating robot, and a policy for its legs")
        rng = np.random.default_rng([seed, index])
        settings, ranges = self.settings, command_ranges(self.stack.robot)
        judge = WalkJudge(ranges, settings.launch)
        run = Lockstep(self.stack, seed=int(rng.integers(2**31)))
        perturbations = Perturbations(run.plant)
        perturbations.add_payload(rng.uniform(0, settings.payload))
        shove = Shove.drawn(rng, settings.shove, settings.duration)
        patch_start = rng.uniform(0.1, 0.7) * settings.duration if settings.patch else math.inf
        tallest = max(
            s.policy.contract.commands.height[1] for s in self.stack.skills[topics.POLICY]
        )
        send_velocity = run.bus.publisher(topics.VELOCITY_COMMAND)
        send_height = run.bus.publisher(topics.HEIGHT_COMMAND)
        send_targets = run.bus.publisher(topics.JOINT_TARGETS)
        command_due = Every(
            walk_trial.COMMAND_TIME if self.velocity is None else 2 * settings.duration
        )
        pose_due, robot = Every(walk_trial.POSE_TIME), self.stack.robot
        pose = robot.home

        run.start(self.behavior.name)
        for step in range(round(settings.duration / TRIAL_PERIOD)):
            time = step * TRIAL_PERIOD
            if command_due(time):
                velocity = ranges.command(rng)
                velocity = velocity if self.velocity is None else np.array(self.velocity)
                judge.commanded(time, velocity)
                send_height(tallest - rng.uniform(0, settings.crouch))
            if pose_due(time):
                pose = self._next_pose(pose, run.truth, rng)
                send_targets(JointValues(0.0, robot.joints, pose))
            send_velocity(velocity)
            begins = 0 <= time - shove.start < TRIAL_PERIOD
            if begins and math.hypot(*run.truth.base_velocity[:2]) >= ranges.shove_below:
                shove = replace(shove, start=shove.start + TRIAL_PERIOD)
            perturbations.push(shove.force(time))
            if settings.patch and 0 <= time - patch_start < walk_trial.PATCH_TIME:
                perturbations.set_friction(settings.patch)
            elif settings.patch:
                perturbations.restore_friction()
            run.run(TRIAL_PERIOD)
            judge.watch(time, run.truth)
            watch(run.plant)
            if judge.fell:
                return TrialResult(f"fell after {time:.1f} s", judge.metrics())
        status = run.bus.latest[topics.BEHAVIOR_STATUS.name]
        return TrialResult(
            status.message if status.values["state"] == "failed" else None, judge.metrics()
        )

    def _next_pose(self, pose: Floats, truth: GroundTruth, rng: np.random.Generator) -> Floats:
        """A pose for the joints that the policy leaves free, on a path without self-collision."""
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

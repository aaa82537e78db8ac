"""In a rollout, a policy runs through the whole stack in lockstep, under a stress."""

import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from transforms3d.quaternions import axangle2quat, qmult

from atlas_core.arrays import Floats
from atlas_core.msgs import topics
from atlas_core.rotations import heading, in_heading_frame
from atlas_eval.evaluation import stack_for
from atlas_eval.scenarios.tracking import TrackingSettings, TrackingTrial
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest
from atlas_sim.command_ranges import WALKING, command_ranges
from atlas_sim.course import COURSE_KEY
from atlas_sim.perturbations import Shove
from atlas_stack.lockstep import Lockstep

TEST_SPEEDS = np.array([0.5, 0.3, 0.5])  # m/s, m/s and rad/s, where the policy's ranges allow
STAND = np.zeros(3)
STEADY_TIME = 2.0  # s over which a velocity is averaged
START_TIME, STOP_TIME = 0.3, 1.2  # s of standing in a short trial


@dataclass(frozen=True)
class Stress:
    """The perturbations of one rollout. The default is the nominal robot."""

    delay: float = 0.0  # ms from command to torque, on top of the stack's and the robot file's
    tilt_error: float = 0.0  # rad by which the IMU's orientation is off
    velocity_error: float = 0.0  # m/s by which the estimate is off
    friction: float | None = None  # of the floor, in place of its own
    payload: float = 0.0  # kg
    push: float = 0.0  # N·s; applied during the rollout
    direction: float = 0.0  # rad from ahead, of an error or a push
    heading: float = 0.0  # rad

    @property
    def towards(self) -> Floats:
        """The unit vector of `direction`, in the heading frame."""
        return np.array([math.cos(self.direction), math.sin(self.direction), 0.0])

    def apply(self, run: Lockstep) -> None:
        """Apply all but the push to a run that has not begun."""
        run.perturbations.add_payload(self.payload)
        run.plant.lag(self.delay / 1000)
        if self.friction is not None:
            run.perturbations.set_friction(self.friction)
        if self.tilt_error or self.heading:
            self._offset_imu(run)
        run.controller.controller.estimator.reset()  # so that it starts alike at every heading
        if self.velocity_error:
            error = self.velocity_error * self.towards
            run.bus.filters[topics.ODOMETRY.name] = lambda estimate: replace(
                estimate, linear_velocity=estimate.linear_velocity + error
            )

    def _offset_imu(self, run: Lockstep) -> None:
        """Rotate the IMU's orientation. On a level floor, a yaw offset equals turning the robot."""
        axis_imu = np.cross([0, 0, 1], self.towards) @ run.robot.imu_rotation
        yaw = axangle2quat([0, 0, 1], self.heading)
        tilt = axangle2quat(axis_imu, self.tilt_error)
        # The product with both rotations is linear in the quaternion, so it is one matrix.
        rotate = np.array([qmult(qmult(yaw, unit), tilt) for unit in np.eye(4)])
        run.bus.filters[topics.IMU.name] = lambda imu: replace(
            imu, orientation=imu.orientation @ rotate
        )


@dataclass(frozen=True)
class CommandSegment:
    """A velocity command that is held for some seconds."""

    name: str
    seconds: float
    command: Floats


@dataclass(frozen=True)
class Rollout:
    """What was measured in one rollout, and why it failed if it did."""

    failure: str | None
    metric: float  # what `RolloutRunner.metric_name` names; NaN after a failure
    velocities: Floats  # a row every TRIAL_PERIOD, as `GroundTruth.base_velocity` has it
    steady_means: list[Floats]  # the mean at the end of each segment that it completed
    load: Floats  # of each joint: RMS torque over continuous torque
    fell: bool = False


class RolloutRunner:
    """Loads a policy with its stack, and runs rollouts of it.

    A velocity-commanded policy follows a script of commands. Any other plays its motion, or just
    runs.
    """

    def __init__(self, request: EvalRequest) -> None:
        self.stack = stack = stack_for(request)
        loaded = stack.loaded[topics.POLICY][0]
        self.behavior, self.policy, self.robot = loaded.behavior, loaded.policy, stack.robot
        self.balances = self.robot.is_carried_by(self.behavior.policy_groups)
        self.duration, ranges = self.policy.contract.duration, self.policy.contract.commands
        self.takes_velocity = self.balances and self.duration is None
        lowest, highest = np.array([ranges.forward, ranges.sideways, ranges.turn]).T
        speeds = np.minimum(TEST_SPEEDS, command_ranges(self.robot).fastest)  # wheels: no sideways
        self._commands = np.diag(np.minimum(speeds, highest)), np.diag(np.maximum(-speeds, lowest))
        self.tracking = None
        self.metric_name = "off the command (m/s)" if self.takes_velocity else "greatest tilt (rad)"
        if COURSE_KEY in self.policy.metadata:
            self.tracking, self.metric_name = TrackingTrial.of(stack, request), "limb error (m)"

    def short_script(self) -> list[CommandSegment]:
        """Return the commands for a rollout under stress: start, go forward and stop."""
        if not self.takes_velocity:
            # It ends just before a motion does, since nothing may be there to take over.
            return [CommandSegment("running", (self.duration or 5.0) - 2 * TRIAL_PERIOD, STAND)]
        return [
            CommandSegment("start", START_TIME, STAND),
            CommandSegment("forward", WALKING.settling_time + STEADY_TIME, self._commands[0][0]),
            CommandSegment("stop", STOP_TIME, STAND),
        ]

    def full_script(self) -> list[CommandSegment]:
        """Return a segment for each kind of command that the policy takes."""
        if not self.takes_velocity:
            return self.short_script()
        (forward, left, turn), (backward, _, _) = self._commands
        moves = {"forward": forward, "turning": turn, "sideways": left, "backward": backward}
        moves = {name: move for name, move in moves.items() if move.any()} | {"standing": STAND}
        seconds = command_ranges(self.robot).settling_time + STEADY_TIME
        return [CommandSegment(name, seconds, command) for name, command in moves.items()]

    def run(self, stress: Stress, seed: int, segments: Sequence[CommandSegment]) -> Rollout:
        """Run one rollout. A tracking policy plays its motion, and ignores `segments`."""
        logging.disable()  # faults are meant to happen here, and the rollout names them
        try:
            if self.tracking:
                return self._track(self.tracking, stress, seed)
            return self._follow(segments, stress, seed)
        finally:
            logging.disable(logging.NOTSET)

    def _follow(self, segments: Sequence[CommandSegment], stress: Stress, seed: int) -> Rollout:
        run = Lockstep(self.stack, seed)
        stress.apply(run)
        send = run.bus.publisher(topics.VELOCITY_COMMAND)
        base = run.plant.data.body(self.robot.urdf.base)
        # The push comes at a random phase of the gait, with time left to fall.
        phase = np.random.default_rng(seed).uniform(0.3, 0.45)
        shove = Shove(phase * sum(s.seconds for s in segments), stress.push * stress.towards)
        velocities: list[Floats] = [np.zeros(3)]
        torques, steady_means, tilt = [run.plant.torque.copy()], list[Floats](), 0.0

        def ended(failure: str | None, metric: float = math.nan) -> Rollout:
            load = np.sqrt(np.mean(np.square(torques), axis=0)) / self.robot.continuous_torque
            return Rollout(failure, metric, np.array(velocities), steady_means, load)

        if not (reply := run.bus.call(topics.start_service(self.behavior.name))).success:
            return ended(reply.message)
        for segment in segments:
            for _ in range(round(segment.seconds / TRIAL_PERIOD)):
                time = len(torques) * TRIAL_PERIOD
                send(segment.command)
                if stress.push:
                    force_world = in_heading_frame(shove.force(time), -heading(base.xquat))
                    run.perturbations.push(force_world)
                run.run(TRIAL_PERIOD)
                torques.append(run.plant.torque.copy())
                if self.balances:
                    velocities.append(run.truth.base_velocity)
                    tilt = max(tilt, run.truth.tilt)
                if "fall" in run.faults or (self.takes_velocity and run.truth.has_fallen()):
                    return replace(ended(f"fell after {time:.1f} s"), fell=True)
                for fault, cause in run.faults.items():
                    return ended(f"{fault} after {time:.1f} s: {cause}")
            steady_means.append(np.mean(velocities[-round(STEADY_TIME / TRIAL_PERIOD) :], axis=0))
        longest = int(np.argmax([segment.seconds for segment in segments]))
        error = math.hypot(*(steady_means[longest] - segments[longest].command)[:2])
        return ended(None, error if self.takes_velocity else tilt)

    def _track(self, trial: TrackingTrial, stress: Stress, seed: int) -> Rollout:
        """The tracking trial draws a push's side and time, so each direction is another draw."""
        settings = TrackingSettings(stroll=0, mass_error=0, shove=stress.push)
        trial = replace(trial, settings=settings, prepare=stress.apply)
        outcome = trial.run(seed, round(math.degrees(stress.direction)))
        error = math.nan if outcome.failure else outcome.metrics.get("limb_error", math.nan)
        return Rollout(outcome.failure, error, np.zeros((1, 3)), [], np.zeros(1))


runner_for = cache(RolloutRunner)  # each process loads the files once

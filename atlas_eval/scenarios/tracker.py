"""`atlas eval tracker --set motion=FILE`: a general tracker follows a motion that is streamed.

The motion is played as `atlas play` does it, from a gait and back. It is held to the limits of a
trained behavior, but in the robot's own heading, since such a tracker may sense neither its place
nor its heading.
"""

import math
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat

from atlas_captain.playback import MotionSource, RehearsedMotion, gait_around, perform, tracker_in
from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.msgs import topics
from atlas_core.rotations import quaternion_yaw, wrap
from atlas_data.motion import Motion
from atlas_eval.scenarios.tracking import (
    MAX_ANGLE,
    MAX_DRIFT,
    MAX_LIMB_ERROR,
    STANDING_TIME,
    TrackingJudge,
    TrackingTrial,
    TrialConditions,
    stroll,
)
from atlas_eval.trial import EvalRequest, TrialFailure, TrialResult
from atlas_learn.motion import load_reference
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.tasks.tracking.leads import check_streamable, with_leads
from atlas_learn.tasks.tracking.reference import limb_offsets
from atlas_sim.course import Course
from atlas_sim.ground_truth import MAX_BENT_TILT, GroundTruth
from atlas_sim.perturbations import Shove, randomize_masses
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack

MAX_DURATION = 600.0  # s
RECENT, LAG_SHARE = 2.0, 0.3  # s of travel and turn compared, and the share that may be missed


class TrackerSettings(TrialConditions):
    """The `--set` keys of the tracker's trial."""

    motion: Path
    policy: str = ""  # the tracker, if none ships for the robot
    start: NonNegativeFloat | None = None  # s
    end: PositiveFloat | None = None
    motion_rate: PositiveFloat | None = None  # Hz
    source_robot: str | None = None
    shove: NonNegativeFloat = 0.0


class HeadingFreeJudge(TrackingJudge):
    """Aligns the course with the robot's heading at each sample, and judges only recent drift."""

    def __init__(self, course: Course, truth: GroundTruth, leeway: float) -> None:
        """`leeway` scales the limits that a lag would exceed: on drift, turn and each limb."""
        super().__init__(course, truth)
        self._leeway, self._max_limb_error = leeway, leeway * MAX_LIMB_ERROR
        self._yaws = np.unwrap(quaternion_yaw(np.array(course.orientation)))
        self._yaw = self._yaw - self._yaws[0]
        self._before, self._way = truth.base.position, np.zeros(3)
        self._lags: dict[int, tuple[Floats, float]] = {}  # by frame, of position and of heading

    def watch(self, time: float) -> str | None:
        course, base = self._course, self._truth.base
        frame = min(round(time * course.rate), len(course.position) - 1)
        self._yaw = self._yaw + wrap(
            quaternion_yaw(base.orientation) - self._yaws[frame] - self._yaw
        )
        self._way = self._way + self._in_course_frame(base.position - self._before)
        self._before = base.position
        self._lags[frame] = self._way - course.position[frame], float(self._yaw)
        earlier = self._earlier(frame)
        lag = abs(self._lags[frame][1] - self._lags[earlier][1])
        limit = MAX_ANGLE + LAG_SHARE * abs(self._yaws[frame] - self._yaws[earlier])
        self._check(time, "the base's turn", lag, self._leeway * limit, "rad")
        return super().watch(time)

    def _drift(self, frame: int) -> tuple[float, float]:
        earlier = self._earlier(frame)
        lag = self._lags[frame][0] - self._lags[earlier][0]
        way = self._path_length[frame] - self._path_length[earlier]
        return math.hypot(*lag[:2]), self._leeway * (MAX_DRIFT + LAG_SHARE * way)

    def _earlier(self, frame: int) -> int:
        since = max(frame - round(RECENT * self._course.rate), 0)
        return next(each for each in range(since, frame + 1) if each in self._lags)


class TrackerTrial:
    """Plays a motion through a stack's tracker, with randomized masses and friction."""

    units = TrackingTrial.units | {"followed": "of the trials", "standing": "of the trials"}

    def __init__(
        self, stack: Stack, source: MotionSource, conditions: TrialConditions, leeway: float = 1.0
    ) -> None:
        self.stack, self._conditions, self._leeway = stack, conditions, leeway
        tracker_in(stack.behaviors)  # refuses a stack without one
        self._gait = gait_around(stack.behaviors, None)
        self.motion, self._own, self.course = _prepared(source, stack)
        self.paths: list[Floats] = []  # of the base in the trials so far, as seen from its start

    @classmethod
    def requested(cls, request: EvalRequest) -> "TrackerTrial":
        policy = request.settings(TrackerSettings).policy
        return cls.of(preflight(replace(request.options, policy=(policy,) * bool(policy))), request)

    @classmethod
    def of(cls, stack: Stack, request: EvalRequest) -> "TrackerTrial":
        settings = request.settings(TrackerSettings)
        keys = settings.model_dump(include=set(MotionSource.model_fields))
        return cls(stack, MotionSource(file=settings.motion, **keys), settings)

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        rng, conditions = np.random.default_rng([seed, index]), self._conditions
        edit = randomize_masses(self.stack.robot, conditions.mass_error, rng)
        run = Lockstep(self.stack, int(rng.integers(2**31)), edit)
        run.perturbations.set_friction(conditions.friction + rng.uniform(0, 0.5))
        shove = Shove.sample(rng, conditions.shove, self.course.duration)
        run.start(self._gait)
        stroll(run, rng, conditions.stroll)
        run.observe(watch)
        lead_in, failure = self._own.start / self.motion.rate, None
        playback = _Playback(run, self.course, lead_in, shove, self._leeway)
        run.add("judge", playback.watch)
        try:
            perform(client := LockstepLink(run).client(), RehearsedMotion(self.motion, []))
            client.sleep(STANDING_TIME)
        except (AtlasError, TrialFailure) as error:
            failure = f"{error}, {playback.moment}"
        self.paths.append(np.array(playback.path))
        metrics, strayed = {"completed": 0.0}, None
        if judge := playback.judge:
            metrics = {name: x for name, x in judge.metrics().items() if name != "final_drift"}
            strayed = judge.verdict() if playback.is_over else "; ".join(judge.breaches())
        followed = metrics["completed"] > 0.99 and not strayed
        metrics |= {"followed": float(followed), "standing": float(failure is None)}
        return TrialResult("; ".join(filter(None, [strayed, failure])) or None, metrics)


class _Playback:
    """Follows `reference_status`, and shows the judge the motion without its leads."""

    def __init__(
        self, run: Lockstep, course: Course, lead_in: float, shove: Shove, leeway: float
    ) -> None:
        self._new_judge = partial(HeadingFreeJudge, course, run.truth, leeway)
        self._run, self._course, self._lead_in, self._shove = run, course, lead_in, shove
        self._statuses, self._time = run.subscribe(topics.REFERENCE_STATUS), -math.inf
        self.judge: HeadingFreeJudge | None = None
        self.path: list[Floats] = []  # x, y and yaw

    @property
    def is_over(self) -> bool:
        return self._time > self._course.duration

    @property
    def moment(self) -> str:
        if self._time < 0:
            return "on the way to its first frame"
        return "on the way back to a stand" if self.is_over else f"after {self._time:.1f} s"

    def watch(self) -> None:
        truth, slack = self._run.truth, 0.5 / self._course.rate
        if (status := self._statuses()) and status.name:
            self._time = float(status.values["time"]) - self._lead_in
            self._run.perturbations.push(self._shove.force(self._time))
            self.path.append(truth.planar_pose)
            if -slack < self._time < self._course.duration + slack:
                self.judge = self.judge or self._new_judge()
                self.judge.watch(max(min(self._time, self._course.duration), 0.0))
        is_outside = not 0 <= self._time <= self._course.duration
        if is_outside and (fall := truth.fall(MAX_BENT_TILT)):
            raise TrialFailure(f"it {fall}")


def _prepared(source: MotionSource, stack: Stack) -> tuple[Motion, slice, Course]:
    """The motion with its leads, the frames that are its own, and the course of those."""
    robot, keys = stack.robot, source.model_dump(include={"start", "end", "source_robot"})
    motion = load_reference(source.file, robot, rate=source.motion_rate, **keys)
    if motion.duration > MAX_DURATION:
        raise AtlasError(
            f"{source.file}: it lasts {motion.duration:.0f} s, and the limit is {MAX_DURATION:g}; "
            "choose a start and an end"
        )
    with naming(source.file):
        check_streamable(motion, robot)
    kinematics = KinematicModel(robot)
    motion, own = with_leads(replace(motion, source=source.file.name), kinematics)
    part = motion.part(own)
    poses = np.hstack([part.base_position, part.base_orientation, part.joint_position])
    limbs = np.array([limb_offsets(kinematics, pose) for pose in poses]).swapaxes(0, 1)
    course = Course(
        version=1,
        rate=part.rate,
        position=part.base_position.tolist(),
        orientation=part.base_orientation.tolist(),
        limbs=dict(zip((*robot.file.feet, *robot.file.hands), limbs.tolist(), strict=True)),
        contacts={link: touching.tolist() for link, touching in part.contacts.items()},
    )
    return motion, own, course

"""A reference motion that arrives on the topic `reference` while the robot follows it."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus, unread
from atlas_core.msgs.joint_order import arranged
from atlas_core.msgs.types import BASE_COLUMNS, Level, ReferenceChunk, Status, StreamState
from atlas_core.robot import Robot
from atlas_core.rotations import (
    angle_between,
    in_heading_frame,
    quaternion_yaw,
    rotate_about_z,
    tilt_of,
    unflipped,
    wrap_where,
)
from atlas_policy.blend import blend_times, remaining
from atlas_policy.contract import Contract
from atlas_policy.stopping import JOINTS, ORIENTATION, POSITION, standing_pose, to_a_stand

JITTER = 0.2  # s by which a frame may come later than the first one did
FADE_IN = 0.5  # s at least, from standing to the stream
PAST = 2.0  # s that are kept, which show the gait at a stop
MAX_AHEAD = 60.0  # s of frames that wait
MAX_GAP = 0.25  # s between two frames
MAX_SPEED, MAX_SPIN = 8.0, 15.0  # m/s and rad/s of the base
MAX_JOINT_SPEED = 1.5  # times the no-load speed
MAX_OVERSHOOT = 0.5  # rad beyond a joint's range
MAX_FIRST_TILT = 1.0  # rad
IN_THE_AIR, RISING = 0.03, 0.4  # m above standing, and m/s up or down: no moment to begin a stop


class ReferenceStream:
    """The poses that a tracker follows, one for each of its steps since it took over.

    They show a standing robot until a stream begins, and come to a stand wherever it ends.
    """

    def __init__(self, contract: Contract, robot: Robot, height: float) -> None:
        """`height` is that of the base as the robot stands, in m."""
        self._robot, self._rate, self._height = robot, contract.rate, height
        self._horizon = contract.reference_window[-1] + contract.reference_lead + 1
        self.reset()

    def reset(self) -> None:
        self._poses = standing_pose(self._robot, self._height)[None]
        self._first = self._step = self._begins = 0  # the steps of `_poses[0]`, now and the stream
        self.state, self._reason = StreamState.STANDING, ""
        self._name: str | None = None
        self._taken: set[str] = set()  # none is taken up again in the middle

    @property
    def is_moving(self) -> bool:
        """Whether the tracker must keep the robot, since no balancer could take it over."""
        return self.state != StreamState.STANDING

    def status(self) -> Status:
        """Say what it does with the latest stream, and which of its seconds is due."""
        time = (self._step - self._begins) / self._rate if self._name is not None else 0.0
        values = {"state": self.state.value, "reason": self._reason, "time": f"{time:.3f}"}
        message = f"{self.state}: {self._reason}" if self._reason else self.state.value
        return Status(self._name or "", Level.WARN if self._reason else Level.OK, message, values)

    def window(self, step: int) -> Floats:
        """Move on to this step, and return the poses from the one before it to past its horizon."""
        self._step = step
        if self.state == StreamState.FOLLOWING and self._last < step + self._horizon:
            is_moving = np.abs(self._poses[-1] - self._poses[-2]).max() * self._rate > 0.05
            self._stop("its next frame is late" if is_moving else "")
        if self.state == StreamState.STOPPING and step >= self._last:
            self.state = StreamState.STANDING
        old = min(max(step - round(PAST * self._rate) - self._first, 0), len(self._poses) - 1)
        self._poses, self._first = self._poses[old:], self._first + old
        rows = np.arange(step - 1, step + self._horizon + 1) - self._first
        return self._poses.take(rows, axis=0, mode="clip")

    def take(self, chunk: ReferenceChunk) -> None:
        """Add the frames that are new. Those of another stream count once the robot stands."""
        is_new = self.state == StreamState.STANDING and chunk.stream not in self._taken
        is_ours = self.state == StreamState.FOLLOWING and chunk.stream == self._name
        if not (is_new or is_ours) or not len(chunk.times):
            return
        if is_new:
            self._taken.add(chunk.stream)
            self._name, self.state, self._reason = chunk.stream, StreamState.FOLLOWING, ""
            self._begins = self._step + self._horizon + round(JITTER * self._rate)
            self._poses = np.tile(self._poses[-1], (self._begins - self._step, 1))
            self._first = self._step
        try:
            poses = self._read(chunk)
            if is_new:
                self._begin(chunk.times[0], poses[0])
            self._append(chunk.times - self._zero, poses)
        except AtlasError as error:
            self._stop(str(error))

    def halt(self) -> None:
        """Drop the frames that wait, and come to a stand as soon as the feet are on the floor."""
        if self.state != StreamState.FOLLOWING:
            return
        kept = self._step + 2 - self._first
        height = self._poses[kept - 1 :, 2][: round(self._rate)]
        is_level = np.abs(np.diff(height, append=np.inf)) * self._rate < RISING
        can_stop = is_level & (height < self._height + IN_THE_AIR)
        self._poses = self._poses[: kept + (can_stop.argmax() if can_stop.any() else len(height))]
        self._stop("the behavior was stopped")

    @property
    def _last(self) -> int:
        return self._first + len(self._poses) - 1

    def _stop(self, reason: str) -> None:
        ending = to_a_stand(self._poses, self._rate, self._robot, self._height)
        self._poses = np.vstack([self._poses, ending])
        self.state, self._reason = StreamState.STOPPING, reason

    def _read(self, chunk: ReferenceChunk) -> Floats:
        """A message's frames as poses. A joint that it does not name stays at home."""
        robot, columns = self._robot, (*BASE_COLUMNS, *self._robot.joints)
        if len(chunk.times) > topics.MAX_REFERENCE_FRAMES:
            raise AtlasError(f"a message has over {topics.MAX_REFERENCE_FRAMES} frames")
        if strange := sorted(set(chunk.names) - set(columns)):
            raise AtlasError(unknown("joint", strange[0][:60], columns))
        if lacking := [name for name in BASE_COLUMNS if name not in chunk.names]:
            raise AtlasError(f"it has no '{lacking[0]}'")
        if not (np.abs(chunk.values) < 1e6).all():
            raise AtlasError("a frame lacks a number, or has one that is not finite")
        if (np.diff(chunk.times) <= 0).any():
            raise AtlasError("the times of its frames do not rise")
        poses = arranged(chunk.values, chunk.names, columns)
        poses = np.where(np.isnan(poses), standing_pose(robot, 0), poses)
        if np.abs(np.linalg.norm(poses[:, ORIENTATION], axis=1) - 1).max() > 0.01:
            raise AtlasError("its orientations are not unit quaternions")
        if not ((poses[:, 2] > 0) & (poses[:, 2] < 3 * self._height)).all():
            raise AtlasError("the base's height is not in metres above the floor")
        beyond = np.maximum(robot.lower - poses[:, JOINTS], poses[:, JOINTS] - robot.upper).max(0)
        if beyond.max() > MAX_OVERSHOOT:
            joint = robot.joints[beyond.argmax()]
            raise AtlasError(f"{joint} is {beyond.max():.1f} rad outside its range")
        return poses

    def _begin(self, time: float, pose: Floats) -> None:
        """Lay the stream's first frame over the place where the reference stands."""
        if tilt_of(pose[ORIENTATION]) > MAX_FIRST_TILT:
            raise AtlasError("it does not begin upright")
        self._stand = stand = self._poses[-1]
        self._zero, self._origin = time, pose[POSITION] * [1, 1, 0]
        self._turn = quaternion_yaw(stand[ORIENTATION]) - quaternion_yaw(pose[ORIENTATION])
        self._newest = 0.0, self._continued(stand, self._placed(pose[None]))[-1]
        self._fade_in = max(blend_times(self._newest[1] - stand).max(), FADE_IN)

    def _placed(self, poses: Floats) -> Floats:
        position = in_heading_frame(poses[:, POSITION] - self._origin, -self._turn)
        position[:, :2] += self._stand[:2]
        orientation = rotate_about_z(poses[:, ORIENTATION], self._turn)
        return np.hstack([position, orientation, poses[:, JOINTS]])

    def _continued(self, before: Floats, poses: Floats) -> Floats:
        """`before`, then `poses` without a quaternion's change of sign or a joint's whole turn."""
        poses = np.vstack([before, poses])
        poses[:, ORIENTATION] = unflipped(poses[:, ORIENTATION], before[ORIENTATION])
        steps = wrap_where(self._robot.continuous, np.diff(poses[:, JOINTS], axis=0))
        poses[1:, JOINTS] = before[JOINTS] + steps.cumsum(axis=0)
        return poses

    def _append(self, times: Floats, poses: Floats) -> None:
        newest, before = self._newest
        if not (is_new := times > newest + 1e-4).any():
            return
        times, poses = np.r_[newest, times[is_new]], self._placed(poses[is_new])
        poses = self._continued(before, poses)
        check_continuity(times, poses, self._robot, self._rate)
        if times[-1] - (self._step - self._begins) / self._rate > MAX_AHEAD:
            raise AtlasError(f"it is over {MAX_AHEAD:g} s ahead of the robot")
        self._newest = times[-1], poses[-1]

        due = np.arange(self._last + 1 - self._begins, int(times[-1] * self._rate + 1e-3) + 1)
        place = np.interp(due / self._rate, times, np.arange(len(times)))
        lower = np.minimum(place.astype(int), len(times) - 2)
        poses = poses[lower] + (place - lower)[:, None] * np.diff(poses, axis=0)[lower]
        poses += remaining(due[:, None] / self._rate, np.array(self._fade_in)) * (
            self._stand - poses
        )
        poses[:, ORIENTATION] /= np.linalg.norm(poses[:, ORIENTATION], axis=1, keepdims=True)
        self._poses = np.vstack([self._poses, poses])


def check_continuity(times: Floats, poses: Floats, robot: Robot, rate: float) -> None:
    """Refuse poses that skip some time, or that jump faster than the robot could move."""
    steps, gaps = np.diff(poses, axis=0), np.diff(times)
    if gaps.max() > MAX_GAP:
        raise AtlasError(f"it skips {gaps.max():.2f} s after {times[gaps.argmax()]:.2f} s")
    turns = poses[:, ORIENTATION] / np.linalg.norm(poses[:, ORIENTATION], axis=1)[:, None]
    base = np.linalg.norm(steps[:, POSITION], axis=1), angle_between(turns[:-1], turns[1:])
    sizes = np.column_stack([*base, np.abs(steps[:, JOINTS])])
    speeds = np.r_[MAX_SPEED, MAX_SPIN, MAX_JOINT_SPEED * robot.no_load_speed]
    if len(jumps := np.argwhere(sizes > np.maximum(gaps, 1 / rate)[:, None] * speeds)):
        frame, column = jumps[0]
        name = ("the base", "the base", *robot.joints)[column]
        size = f"{sizes[frame, column]:.2f} {'rad' if column else 'm'}"
        raise AtlasError(f"{name} jumps by {size} after {times[frame]:.2f} s")


class StreamInput:
    """Feeds the topic `reference` to the tracker that runs, and publishes `reference_status`."""

    def __init__(self, bus: Bus) -> None:
        self._chunks = bus.reader(topics.REFERENCE)
        self._send = bus.publisher(topics.REFERENCE_STATUS)

    def listen(self, stream: ReferenceStream | None, *, obey: bool) -> None:
        """Take what has arrived. Unless `obey`, it is dropped, so that it cannot act later."""
        for chunk in unread(self._chunks, topics.REFERENCE.depth):
            if stream and obey:
                stream.take(chunk)
        if stream:
            if not obey:
                stream.halt()
            self._send(stream.status())

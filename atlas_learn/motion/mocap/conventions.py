"""Infers what a BVH file leaves out or gets wrong: its unit, its up axis and its frame time."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import GRAVITY
from atlas_data.motion.bvh import Clip
from atlas_learn.motion.geometry import X, Y, Z, frame, length, unit
from atlas_learn.motion.mocap.human_motion import HumanMotion, from_joint_poses, leg_length, middle
from atlas_learn.motion.mocap.skeleton import Skeleton
from atlas_learn.motion.signals import runs

UNITS = {"m": 1.0, "dm": 0.1, "cm": 0.01, "mm": 0.001, "in": 0.0254, "ft": 0.3048, "cmu": 0.056444}
AXES = {"y": Y, "z": Z, "x": X, "-y": -Y, "-z": -Z, "-x": -X}
USUAL_LEG, LEG_RANGE = 0.83, 1.3  # m from hip to ankle, and the factor that people stay within
USUAL_RATES = (24, 25, 30, 50, 60, 90, 100, 120, 200, 240)  # Hz
FRAME_TIMES = (1 / 2000, 1 / 5)  # s
MAX_TRANSITION = 8  # frames over which a filter smears the step from a rest pose
MAX_JUMP, MAX_SPEED = 0.25, 12.0  # m and m/s, whose sum the hips may move by in a frame
MAX_MISMATCH = 1.45  # the factor by which a flight must contradict the stated frame time
MIN_TOTAL_LIFT = 0.1  # m that the feet must rise over all flights; less may be a sensor's jitter


@dataclass(frozen=True)
class Overrides:
    """The conventions that the user states, in place of the inferred ones."""

    frame_time: float | None = None  # s
    unit: str | None = None  # a key of UNITS, or metres
    up: str | None = None  # a key of AXES
    joints: Mapping[str, str] = field(default_factory=dict)  # the clip's joint for a role


@dataclass(frozen=True)
class Conventions:
    """The conventions that a clip was read with, as `atlas retarget` reports them."""

    unit: float  # m
    up: str
    frame_time: float  # s
    stated_frame_time: float
    flight_frame_time: float | None  # what free fall implies, where there is some
    skipped_frames: int  # of a rest pose at the start
    joints_found_by: str
    joints: dict[str, str]


def interpret(clip: Clip, given: Overrides) -> tuple[HumanMotion, Conventions]:
    """Convert a clip to a human motion in metres with z up, at the clip's own rate."""
    skeleton = Skeleton(clip, given.joints)
    roles = skeleton.roles
    poses = clip.poses(list(roles.values()), slice(None))
    skipped = _rest_frames(poses[0])
    if len(clip.values) - skipped < 3:
        raise AtlasError("a motion needs at least 3 frames")
    points, rotations = (
        dict(zip(roles, pose[skipped:].swapaxes(0, 1), strict=True)) for pose in poses
    )
    metres, up = _unit(leg_length(points), given.unit), given.up or _up(points)
    if up not in AXES:
        raise AtlasError(unknown("up axis", up, AXES))
    to_world = frame(AXES[up], np.roll(AXES[up], -1)).T
    human = from_joint_poses(
        {role: metres * at @ to_world.T for role, at in points.items()},
        {role: to_world @ rotation for role, rotation in rotations.items()},
    )
    implied = _flight_frame_time(human)
    frame_time = (
        _frame_time(clip.frame_time, implied) if given.frame_time is None else given.frame_time
    )
    if not FRAME_TIMES[0] <= frame_time <= FRAME_TIMES[1]:
        raise AtlasError(
            f"the frame time {frame_time:g} s is outside {FRAME_TIMES[0]:g} to {FRAME_TIMES[1]:g}; "
            "give the right one with --frame-time"
        )
    names = {role: clip.joints[joint].name for role, joint in roles.items()}
    return human, Conventions(
        metres, up, frame_time, clip.frame_time, implied, skipped, skeleton.found_by, names
    )


def check_unbroken(human: HumanMotion, times: Floats, wanted: Floats) -> None:
    """Refuse a cut between two takes, or a lost track, within the wanted times."""
    jumps = length(np.diff(human.middle("hip"), axis=0))
    within = (times[1:] > wanted[0]) & (times[:-1] < wanted[-1])
    for i in np.flatnonzero(within & (jumps > MAX_JUMP + MAX_SPEED * times[1])):
        raise AtlasError(
            f"at {times[i]:.2f} s the body leaps {jumps[i]:.2f} m in one frame, as at a cut "
            "between two takes; choose a start and an end on one side of that"
        )


def _rest_frames(positions: Floats) -> int:
    """How many frames at the start hold a rest pose, or rush from one into the motion."""
    steps = length(np.diff(positions[:200], axis=0)).max(1, initial=0)
    size = length(np.ptp(positions[0], axis=0))
    first = int(np.argmax(np.r_[steps > 1e-4 * size, True]))
    leaps = np.flatnonzero(steps[first : first + 2 * MAX_TRANSITION] > 0.5 * size)
    first += int(leaps.max(initial=0))  # a rest pose may lie far from where the motion begins
    transition, later = (
        steps[first : first + MAX_TRANSITION],
        steps[first + 1 : first + 3 * MAX_TRANSITION],
    )
    if not len(later) or transition[0] < 0.05 * size:
        return 0
    # A runner's steps are as long as those of the rush, but they change far more gently.
    changes = length(np.diff(positions[first : first + 3 * MAX_TRANSITION], 2, axis=0)).max(1)
    is_gentle = changes[:MAX_TRANSITION].max() <= 10 * np.median(changes)
    if transition[0] < 4 * np.median(later) and is_gentle:
        return 0
    return first + int(np.argmin(np.r_[transition > max(0.02 * size, 2 * np.median(later)), False]))


def _unit(leg: float, given: str | None) -> float:
    if given is not None:
        try:
            metres = UNITS.get(given.lower()) or float(given)
        except ValueError:
            raise AtlasError(unknown("unit", given, UNITS)) from None
        if not 1 / 3 < metres * leg / USUAL_LEG < 3:
            raise AtlasError(f"in the unit '{given}' its legs would be {metres * leg:.3g} m long")
        return metres
    metres = min(UNITS.values(), key=lambda known: abs(math.log(known * leg / USUAL_LEG)))
    return metres if 1 / LEG_RANGE < metres * leg / USUAL_LEG < LEG_RANGE else USUAL_LEG / leg


def _up(points: dict[str, Floats]) -> str:
    """People are mostly upright, and their lowest point mostly stays at one height."""
    upright = unit(middle(points, "shoulder") - middle(points, "ankle")).mean(0)
    every = np.array(list(points.values())) / leg_length(points)

    def likelihood(name: str) -> float:
        low, high = np.quantile((every @ AXES[name]).min(0), [0.1, 0.6])
        usual = 0.3 if name in ("y", "z") else 0.0
        return float(upright @ AXES[name] + usual - min(2 * (high - low), 0.6))

    return max(AXES, key=likelihood)


def _flight_frame_time(human: HumanMotion) -> float | None:
    """Off the floor the centre of mass falls by g·dt² more each frame, whatever the limbs do."""
    contact_points, com = human.contact_points(), human.com()[:, 2]
    lowest = contact_points[..., 2].min(1)
    speeds = length(np.gradient(contact_points, axis=0))
    slowest = speeds[np.arange(len(speeds)), contact_points[..., 2].argmin(1)]
    found = []
    for flight in runs(lowest > np.quantile(lowest, 0.2) + 0.07 * human.leg_length):
        if (count := flight.stop - flight.start) < 5:
            continue
        frames = np.arange(count)
        curve = np.polyfit(frames, com[flight], 2)
        arch = -curve[0] * count**2 / 4  # m
        is_parabola = (np.polyval(curve, frames) - com[flight]).std() < 0.1 * arch
        is_standing = np.quantile(slowest[flight], 0.4) < arch / count  # on tiptoe, or on a box
        is_rolling = (com - lowest)[flight].max() < 0.6 * human.leg_length  # about on the floor
        if arch > 0.04 and is_parabola and not (is_standing or is_rolling):
            found.append((arch, np.ptp(lowest[flight]), math.sqrt(-2 * curve[0] / GRAVITY)))
    arches, lifts, times = np.reshape(found, (-1, 3)).T
    if lifts.sum() < MIN_TOTAL_LIFT or lifts.max() < 0.04:
        return None
    heights = np.minimum(arches, lifts)
    return float(np.median(times[heights >= heights.max() / 2]))


def _frame_time(stated: float, implied: float | None) -> float:
    if implied is None or 1 / MAX_MISMATCH < stated / implied < MAX_MISMATCH:
        return stated
    for factor in (2, 4, 1 / 2, 1 / 4):  # frames were dropped or added, and the header was not
        if abs(stated * factor / implied - 1) < 0.2:
            return stated * factor
    return 1 / min(USUAL_RATES, key=lambda rate: abs(math.log(rate * implied)))

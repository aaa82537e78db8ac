"""Works out a tracking behavior's safety envelope from its reference."""

from itertools import groupby
from typing import Any

import numpy as np

from atlas_core.arrays import Floats, Mask
from atlas_core.behavior import Envelope
from atlas_core.rotations import tilt_of
from atlas_learn import RATE
from atlas_learn.motion.geometry import length
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import windows, without_short_runs
from atlas_learn.tasks.tracking.reference import TrackingReference, configuration
from atlas_policy.stopping import ORIENTATION

TILT_MARGIN = 0.7  # rad from the reference's own tilt, at which the robot has fallen
TILT_STEP = 0.5  # rad; a phase's range is rounded outwards to this, so that there are few
EARLY_OR_LATE = 0.08  # s
LEAP = 0.35  # s in the air, from which no balancer lands
SQUAT = 0.65  # of standing height, below which no balancer has been
FAST_SPIN = 2.2  # rad/s on wheels, the most that `drive` is trained to turn at
STEEP_LEAN = 0.2  # rad of the mass from above the wheels, which takes 2 m/s² to hold
RUN_UP = 0.4  # s before and after, that belong to a phase too


def tracking_envelope(reference: TrackingReference, righting_time: float) -> dict[str, Any]:
    """Return the tilt and height of a fall, and the phases in which no balancer can take over."""
    usual, tilt = Envelope(), tilt_of(reference.pose[:, ORIENTATION])
    off_its_feet = _with_run_up(_is_off_its_feet(reference) | (tilt > usual.max_tilt))
    in_phase = off_its_feet | _with_run_up(_is_rolling_hard(reference))

    nearby = windows(tilt, EARLY_OR_LATE)
    least = np.floor((nearby.min(axis=1) - TILT_MARGIN) / TILT_STEP).clip(min=0) * TILT_STEP
    most = np.ceil((nearby.max(axis=1) + TILT_MARGIN) / TILT_STEP) * TILT_STEP
    phases = [{"during": [0, righting_time], "tilt": [0, 3.5]}] if righting_time else []
    for (is_phase, *bounds), run in groupby(
        range(reference.frames), key=lambda frame: (in_phase[frame], least[frame], most[frame])
    ):
        frames = list(run)
        during = [round(righting_time + frame / RATE, 2) for frame in (frames[0], frames[-1] + 1)]
        phases += [{"during": during, "tilt": list(map(float, bounds))}] if is_phase else []

    standing = reference.kinematics.home[2]
    steepest = float(tilt[~off_its_feet].max(initial=0))
    lowest = float(reference.pose[~off_its_feet, 2].min(initial=standing) / standing)
    return {
        "max_tilt": round(max(usual.max_tilt, steepest + TILT_MARGIN), 2),
        "min_height": round(min(usual.min_height, 0.6 * lowest), 2),
    } | ({"phases": phases} if phases else {})


def _is_off_its_feet(reference: TrackingReference) -> Mask:
    touching, feet = reference.touching, len(reference.robot.file.feet)
    leaps = without_short_runs(touching.sum(axis=1) == 0, round(LEAP * RATE), ends=False)
    squats = reference.pose[:, 2] < SQUAT * reference.kinematics.home[2]
    return leaps | squats | touching[:, feet:].any(axis=1)


def _is_rolling_hard(reference: TrackingReference) -> Mask:
    """Wheels cannot step out of a spin or a lean, as feet can."""
    if reference.robot.kp.all():
        return np.zeros(reference.frames, bool)
    leans = np.array([_lean(reference.kinematics, pose) for pose in reference.pose])
    return (length(reference.velocity[:, 3:6]) > FAST_SPIN) | (leans > STEEP_LEAN)


def _lean(kinematics: KinematicModel, pose: Floats) -> float:
    """Of the centre of mass, not of the base: a bow tilts the pelvis and stays balanced."""
    kinematics.set_qpos(configuration(kinematics, pose))
    offset = kinematics.com() - kinematics.support_centre(kinematics.robot.file.feet)
    return float(np.arctan2(length(offset[:2]), offset[2]))


def _with_run_up(frames: Mask) -> Mask:
    return windows(frames.astype(float), RUN_UP).max(axis=1) > 0

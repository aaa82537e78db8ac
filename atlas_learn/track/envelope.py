"""Where a robot that follows a reference has fallen, and where it is only upside down."""

from itertools import groupby
from typing import Any

import numpy as np

from atlas_core.behavior import Envelope
from atlas_core.rotations import tilt_of
from atlas_learn.batch_plant import RATE
from atlas_learn.retarget.puppet import Puppet
from atlas_learn.retarget.signals import lasting, windows
from atlas_learn.track.reference import ORIENTATION, Reference

TILT_MARGIN = 0.7  # rad from the reference's own tilt, at which the robot has fallen
TILT_STEP = 0.5  # rad; a phase's range is rounded outwards to this, so that there are few
EARLY_OR_LATE = 0.08  # s
LEAP = 0.35  # s in the air, from which no balancer lands
SQUAT = 0.65  # of standing height, below which no balancer has been
RUN_UP = 0.4  # s before and after, that belong to a phase too


def track_envelope(reference: Reference, puppet: Puppet, righting_time: float) -> dict[str, Any]:
    usual, feet = Envelope(), len(puppet.robot.file.feet)
    tilt = tilt_of(reference.pose[:, ORIENTATION])
    contacts = np.column_stack(list(reference.contacts.values()))
    leaps = lasting(contacts.sum(axis=1) == 0, round(LEAP * RATE), ends=False)
    off_its_feet = leaps | contacts[:, feet:].any(axis=1) | (tilt > usual.max_tilt)
    off_its_feet |= reference.pose[:, 2] < SQUAT * puppet.home[2]
    in_phase = windows(off_its_feet.astype(float), RUN_UP).max(axis=1) > 0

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

    steepest = float(tilt[~in_phase].max(initial=0))
    lowest = float(reference.pose[~in_phase, 2].min(initial=puppet.home[2]) / puppet.home[2])
    return {
        "max_tilt": round(max(usual.max_tilt, steepest + TILT_MARGIN), 2),
        "min_height": round(min(usual.min_height, 0.6 * lowest), 2),
    } | ({"phases": phases} if phases else {})

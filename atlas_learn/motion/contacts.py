"""Which links are on the floor, for a motion that does not say so itself."""

from dataclasses import replace

import numpy as np

from atlas_data.motion import Motion
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import without_short_runs

ON_FLOOR = 0.008  # m, which allows for a log's noise
BRIEFEST = 3  # frames


def with_contacts(motion: Motion, kinematics: KinematicModel) -> Motion:
    """The contacts that it has, with those of the other feet and of any link that touches."""
    if not kinematics.floating:
        return motion
    down = np.zeros((kinematics.model.nbody, motion.frames), bool)
    for i, qpos in enumerate(kinematics.configurations(motion)):
        kinematics.set_qpos(qpos)
        gaps = kinematics.near_contacts()
        down[gaps.bodies.max(1)[(gaps.bodies.min(1) == 0) & (gaps.widths < ON_FLOOR)], i] = True
    found = {
        kinematics.model.body(body).name: ~without_short_runs(
            ~without_short_runs(frames, BRIEFEST), BRIEFEST
        )
        for body, frames in enumerate(down)
    }
    feet = {link: found[link] for link in kinematics.robot.file.feet}
    others = {link: frames for link, frames in found.items() if frames.any()}
    return replace(motion, contacts=feet | others | motion.contacts)

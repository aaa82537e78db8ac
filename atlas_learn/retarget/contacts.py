"""Which links are on the floor, for a motion that does not say so itself."""

from dataclasses import replace

import numpy as np

from atlas_data.motion import Motion
from atlas_learn.retarget.puppet import Puppet
from atlas_learn.retarget.signals import lasting

ON_FLOOR = 0.008  # m, which allows for a log's noise
BRIEFEST = 3  # frames


def with_contacts(motion: Motion, puppet: Puppet) -> Motion:
    """The contacts that it has, with those of the other feet and of any link that touches."""
    if not puppet.floating:
        return motion
    down = np.zeros((puppet.model.nbody, motion.frames), bool)
    for i, qpos in enumerate(puppet.configurations(motion)):
        puppet.pose(qpos)
        gaps = puppet.gaps()
        down[gaps.bodies.max(1)[(gaps.bodies.min(1) == 0) & (gaps.widths < ON_FLOOR)], i] = True
    found = {
        puppet.model.body(body).name: ~lasting(~lasting(frames, BRIEFEST), BRIEFEST)
        for body, frames in enumerate(down)
    }
    feet = {link: found[link] for link in puppet.robot.file.feet}
    others = {link: frames for link, frames in found.items() if frames.any()}
    return replace(motion, contacts=feet | others | motion.contacts)

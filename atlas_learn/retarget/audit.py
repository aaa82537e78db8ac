"""Measuring a finished motion against the floor and itself, from forward kinematics alone."""

from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_data.motion import Motion
from atlas_learn.retarget.geometry import length
from atlas_learn.retarget.puppet import TOUCHING, Puppet

PRESSED = 0.001  # m; points of a link that are this near its lowest bear its weight


def travel(motion: Motion) -> dict[str, float]:
    """Metres over the floor: from the first frame to the last, and along the way."""
    path = motion.base_position[:, :2]
    return {
        "root_travel": float(length(path[-1] - path[0])),
        "root_path": float(length(np.diff(path, axis=0)).sum()),
    }


def audit(motion: Motion, puppet: Puppet) -> dict[str, Any]:
    """The worst of each fault. A link skates if it moves along the floor while it touches it,
    whatever the motion says of its contacts."""
    model, data = puppet.model, puppet.data
    feet = [puppet.body(link) for link in puppet.robot.file.feet if puppet.floating]
    claims = {puppet.body(link): down for link, down in motion.contacts.items()}
    sink = hover = skate = slide = overlap = 0.0
    overlapping: list[str] = []
    slid = dict.fromkeys(feet, 0.0)
    pressed: dict[int, tuple[Floats, Floats]] = {}  # by foot: points in its frame, and in the world
    for i, qpos in enumerate(puppet.configurations(motion)):
        puppet.pose(qpos)
        bodies, widths, points, _ = puppet.gaps()
        on_floor, links = bodies.min(1) == 0, bodies.min(1) > 0
        if puppet.floating:
            sink = max(sink, -widths[on_floor].min(initial=0))
        if -widths[links].min(initial=0) > overlap:
            worst = np.where(links, widths, np.inf).argmin()
            overlap, overlapping = -widths[worst], [model.body(b).name for b in bodies[worst]]
        hover = max([hover, *(puppet.lowest(body)[2] for body, down in claims.items() if down[i])])
        for foot in feet:
            own = on_floor & (bodies.max(1) == foot)
            lowest, before = widths[own].min(initial=np.inf), pressed.pop(foot, None)
            if lowest > TOUCHING:
                slid[foot] = 0.0
                continue
            rotation = puppet.rotation(foot)
            if before is not None:
                moved = data.xpos[foot] + before[0] @ rotation.T - before[1]
                slip = float(length(moved[:, :2]).max())
                slid[foot] += slip
                skate, slide = max(skate, slip * motion.rate), max(slide, slid[foot])
            bearing = points[own & (widths < lowest + PRESSED)]
            pressed[foot] = (bearing - data.xpos[foot]) @ rotation, bearing
    return {
        "foot_sink": float(sink),
        "foot_hover": float(hover),
        "foot_skate": skate,
        "foot_slide": slide,
        "self_collision": float(overlap),
        "colliding_links": overlapping,
    }

"""Measures a motion's kinematic artifacts: foot sink, foot skate and self-collision."""

from typing import Any, NamedTuple

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_data.motion import Motion
from atlas_learn.motion.anatomy import Anatomy
from atlas_learn.motion.geometry import cross, from_quaternions, length
from atlas_learn.motion.kinematic_model import TOUCHING, KinematicModel

PRESSED = 0.001  # m; the points of a foot that are this near its lowest bear its weight


class _FootSample(NamedTuple):
    """A foot's pose in one frame in which it touches the floor."""

    position: Floats
    orientation: Floats
    arms: Floats  # from there to the points that bear its weight


def travel(motion: Motion) -> dict[str, float]:
    """Measure how far the base goes (m): in a straight line, and along its path."""
    path = motion.base_position[:, :2]
    return {
        "root_travel": float(length(path[-1] - path[0])),
        "root_path": float(length(np.diff(path, axis=0)).sum()),
    }


def audit(motion: Motion, kinematics: KinematicModel) -> dict[str, Any]:
    """Measure the worst case of each artifact, from forward kinematics alone.

    A foot skates if it moves along the floor while it touches it, whatever the motion says of its
    contacts.
    """
    model, data = kinematics.model, kinematics.data
    wheels = {foot.segment.body: foot.wheel is not None for foot in Anatomy(kinematics).feet}
    claims = {kinematics.body(link): down for link, down in motion.contacts.items()}
    sink = hover = skate = slide = overlap = 0.0
    overlapping: list[str] = []
    slid, previous = dict.fromkeys(wheels, 0.0), dict[int, _FootSample]()
    for i, qpos in enumerate(kinematics.configurations(motion)):
        kinematics.set_qpos(qpos)
        bodies, widths, points, _ = kinematics.near_contacts()
        on_floor = bodies.min(1) == 0
        sink = max(sink, -widths[on_floor].min(initial=0))
        if -widths[~on_floor].min(initial=0) > overlap:
            worst = np.where(on_floor, np.inf, widths).argmin()
            overlap, overlapping = -widths[worst], [model.body(b).name for b in bodies[worst]]
        hover = max([hover, *(kinematics.height(body) for body, down in claims.items() if down[i])])
        for foot, is_wheel in wheels.items():
            own = on_floor & (bodies.max(1) == foot)
            lowest, before = widths[own].min(initial=np.inf), previous.pop(foot, None)
            if lowest > TOUCHING:
                slid[foot] = 0.0
                continue
            arms = points[own & (widths < lowest + PRESSED)] - data.xpos[foot]
            previous[foot] = _FootSample(data.xpos[foot].copy(), data.xquat[foot].copy(), arms)
            if before:
                slip = (_tread_slip if is_wheel else _sole_slip)(before, previous[foot])
                slid[foot] += slip
                skate, slide = max(skate, slip * motion.rate), max(slide, slid[foot])
    return {
        "foot_sink": float(sink),
        "foot_hover": float(hover),
        "foot_skate": skate,
        "foot_slide": slide,
        "self_collision": float(overlap),
        "colliding_links": overlapping,
    }


def _sole_slip(before: _FootSample, now: _FootSample) -> float:
    """Of the points that bore weight before, or those that do now: rocking changes them."""
    turn = from_quaternions(now.orientation) @ from_quaternions(before.orientation).T
    shift = now.position - before.position
    moves = shift + before.arms @ turn.T - before.arms, shift + now.arms - now.arms @ turn
    return min(float(length(move[:, :2]).max()) for move in moves)


def _tread_slip(before: _FootSample, now: _FootSample) -> float:
    spin = np.empty(3)
    mujoco.mju_subQuat(spin, now.orientation, before.orientation)
    arm = (before.arms.mean(0) + now.arms.mean(0)) / 2
    move = now.position - before.position + cross(from_quaternions(now.orientation) @ spin, arm)
    return float(length(move[:2]))

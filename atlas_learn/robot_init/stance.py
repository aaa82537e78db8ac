"""Chooses a model's home and parked poses, and soles for feet without a simple collision shape."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from scipy.optimize import least_squares
from transforms3d.quaternions import quat2mat

from atlas_core.arrays import Floats, Mask
from atlas_core.errors import AtlasError, unknown
from atlas_core.robot.end_stops import MARGIN
from atlas_learn.motion.geometry import to_angles
from atlas_learn.robot_init.morphology import Morphology

USUAL_KEYFRAMES = ("home", "stand")
BEND = 0.6  # rad from its end stop, of a knee that would rest against it
STRAIGHT = 0.3  # rad from an end stop, within which a knee counts as that
ACROSS = 0.7  # at least, of a pitch joint's axis along y
JOINTS_WITH_ANKLE = 5
# Weights of the stance's errors, against 1 for each rad by which a foot is turned.
KNEE_WEIGHT, REST_WEIGHT, KEYFRAME_WEIGHT = 3.0, 1e-3, 0.03  # per rad
PLACE_WEIGHTS = 0.3, 0.03  # per m ahead and aside
SQUAT_WEIGHTS = 10.0, 1.0, 0.5  # per height of the body ahead and up, and per rad of its pitch
SQUAT_LEAN = 0.35  # rad forward
ASKEW = 0.002, 0.2  # rad; a keyframe's foot that is turned further is meant to be so
OBLONG = 1.2  # a box's side that is this much longer than the next is its length, or its width
# Of the height, at least and at most. Many a foot's inertia is only a placeholder.
FOOT_SIZES = np.array([[0.11, 0.04, 0.01], [0.17, 0.07, 0.03]])


def home_pose(body: Morphology, keyframe: str | None) -> tuple[Floats, str]:
    """Return a home pose, from a keyframe if there is one, and the reason for choosing it."""
    model = body.model
    names = [model.key(i).name for i in range(model.nkey)]
    if keyframe is not None and keyframe not in names:
        raise AtlasError(unknown("keyframe", keyframe, names))
    if chosen := [name for name in (keyframe, *USUAL_KEYFRAMES, *names) if name in names]:
        pose = model.key_qpos[names.index(chosen[0]), model.jnt_qposadr[body.ids]]
        others = [repr(name) for name in names if name != chosen[0]]
        choice = f"; --keyframe also takes {', '.join(others)}" if others else ""
        pose = _within_limits(body, pose)
        reason = f"the keyframe {chosen[0]!r}" if chosen[0] else "the first keyframe"
        if keyframe or body.wheels or not body.feet or (level := _levelled(body, pose)) is None:
            return pose, reason + choice
        return level, f"{reason}, with the feet made level and straight{choice}"
    if body.wheels or not body.feet:
        return _within_limits(
            body, body.zero
        ), "every joint at zero, or as near as its range allows"
    return _crouch(body), "knees off their stops, and the feet level and under the body"


def parked_pose(body: Morphology, home: Floats) -> Floats | None:
    """Return a deep squat with the centre of mass over the feet, if it has ankles to squat on."""
    body.place(home)
    legs = [body.urdf.joints_above(foot) for foot in body.feet]
    if body.wheels or not legs or not all(_has_ankle(body, leg) for leg in legs):
        return None
    kept, links = ~_pitches(body), [body.data.body(foot) for foot in body.feet]
    level = [link.xmat.reshape(3, 3).copy() for link in links]
    soles = [body.outline(link.name).mean(axis=0) - link.xpos for link in links]

    def errors() -> Floats:
        rows = [KNEE_WEIGHT * (body.pose - home)[kept]]
        for link, at_home, sole in zip(links, level, soles, strict=True):
            ground = link.xmat.reshape(3, 3) @ at_home.T
            ahead, _, up = ((body.centre - link.xpos) @ ground - sole) / body.height
            rows.append(np.multiply([ahead, up, ground[2, 0] - SQUAT_LEAN], SQUAT_WEIGHTS))
        return np.concatenate(rows)

    def twists() -> Floats:
        """Canted hips turn and roll the feet as they bend, which the other joints must undo."""
        rows = [KEYFRAME_WEIGHT * (body.pose - pitched)]
        for link, at_home, sole, y in zip(links, level, soles, sideways, strict=True):
            ground = link.xmat.reshape(3, 3) @ at_home.T
            ahead = ((body.centre - link.xpos) @ ground - sole)[0] / body.height
            rows.append(np.r_[ground[[0, 2], 1], link.xpos[1] - y, SQUAT_WEIGHTS[0] * ahead])
        return np.concatenate(rows)

    sideways = [link.xpos[1] for link in links]
    pitched = _solved(body, home, errors).copy()
    squat = _solved(body, pitched, twists)
    body.place(home)
    return squat


def guess_soles(body: Morphology) -> dict[str, dict[str, Any]]:
    """Return a sole for each foot without a primitive shape: a level box, or a ball for a wheel."""
    found = {}
    for foot in (foot for foot in body.feet if not body.primitives(foot)):
        points, link = body.outline(foot), body.data.body(foot)
        axes, size = link.xmat.reshape(3, 3), np.maximum(np.ptp(points, axis=0), 0.01)
        position = (points.min(axis=0) / 2 + points.max(axis=0) / 2 - link.xpos) @ axes
        sole = {"size": size, "position": position, "rpy": to_angles(axes.T)}
        leg = body.urdf.joints_above(foot)
        if leg[0] in body.wheels:
            sole = {"size": size[2], "position": position}
        elif len(leg) >= JOINTS_WITH_ANKLE and not body.colliders(foot):
            sole["size"] = np.clip(size, *(body.height * FOOT_SIZES))
        found[foot] = {key: (value.round(3) + 0).tolist() for key, value in sole.items()}
    return found


def _within_limits(body: Morphology, pose: Floats) -> Floats:
    margin = np.minimum(MARGIN, (body.upper - body.lower) / 4)
    return np.clip(pose, body.lower + margin, body.upper - margin)


def _levelled(body: Morphology, pose: Floats) -> Floats | None:
    """Make feet that are a little askew level and straight, by the ankles as far as they can."""
    turns = _foot_turns(body)
    body.place(pose)
    if not ASKEW[0] < np.abs(turns()).max() < ASKEW[1]:
        return None
    ankles = [joint for foot in body.feet for joint in body.urdf.joints_above(foot)[:2]]
    kept = KEYFRAME_WEIGHT * ~np.isin(body.joints, ankles)
    return _solved(body, pose, lambda: np.r_[turns(), kept * (body.pose - pose)])


def _crouch(body: Morphology) -> Floats:
    """Bend the knees, and solve for the pose with the feet level, straight and under the body."""
    turns = _foot_turns(body)
    pitches, legs = _pitches(body), [body.urdf.joints_above(foot) for foot in body.feet]
    ankles = [leg[0] for leg in legs if _has_ankle(body, leg)]
    knees = pitches & np.isin(body.joints, [j for leg in legs for j in leg if j not in ankles])
    knees &= np.minimum(body.zero - body.lower, body.upper - body.zero) < STRAIGHT
    bend = np.minimum(BEND, (body.upper - body.lower) / 2)
    bent = np.clip(body.zero, body.lower + bend, body.upper - bend)
    hips = body.data.xanchor[[body.model.joint(leg[-1]).id for leg in legs], 0]
    sideways = [body.outline(foot)[:, 1].mean() for foot in body.feet]

    def errors() -> Floats:
        rows = [turns(), KNEE_WEIGHT * (body.pose - bent)[knees]]
        for i, foot in enumerate(body.feet):
            place = body.centre[0] + hips[i] - hips.mean(), sideways[i]
            rows.append((body.outline(foot).mean(axis=0)[:2] - place) * PLACE_WEIGHTS)
        return np.concatenate(rows)

    return _solved(body, _within_limits(body, np.where(knees, bent, body.zero)), errors)


def _solved(body: Morphology, start: Floats, errors: Callable[[], Floats]) -> Floats:
    """Move the legs from `start` to where the `errors` of the placed body are least."""
    free = np.isin(body.joints, [name for name in body.legs if name not in body.urdf.passive])

    def residuals(angles: Floats) -> Floats:
        pose = start.copy()
        pose[free] = angles
        body.place(pose)
        return np.r_[errors(), REST_WEIGHT * (angles - start[free])]

    lowest, highest = (_within_limits(body, ends)[free] for ends in (body.lower, body.upper))
    residuals(least_squares(residuals, start[free], bounds=(lowest - 1e-6, highest + 1e-6)).x)
    return body.pose


def _pitches(body: Morphology) -> Mask:
    return np.isin(body.joints, body.legs) & (np.abs(body.data.xaxis[body.ids, 1]) > ACROSS)


def _has_ankle(body: Morphology, leg: list[str]) -> bool:
    return bool(np.count_nonzero(_pitches(body) & np.isin(body.joints, leg)) > 2)


def _foot_turns(body: Morphology) -> Callable[[], Floats]:
    """Place the body at zero, and return a function for how far its feet are turned (rad)."""
    body.place(body.zero)  # the feet are level here, even if a knee's range excludes it
    axes = [
        _foot_axes(body, foot) * _has_ankle(body, body.urdf.joints_above(foot))
        for foot in body.feet
    ]

    def turns() -> Floats:
        frames = np.array([body.data.body(foot).xmat.reshape(3, 3).T for foot in body.feet])
        return np.cross(axes @ frames, np.eye(3)).ravel()

    return turns


def _foot_axes(body: Morphology, foot: str) -> Floats:
    """Rows of the directions in a foot's frame that should lie along x, y and z. Zero is free.

    A foot that is one box or capsule shows them. Any other is level and straight as it lies now.
    """
    model, kinds = body.model, mujoco.mjtGeom
    if len(shapes := body.primitives(foot)) == 1:
        shape = model.geom(shapes[0])
        own = quat2mat(shape.quat).T
        if shape.type[0] == kinds.mjGEOM_BOX and shape.size.max() > OBLONG * np.median(shape.size):
            return own[np.argsort(-shape.size)] * [
                [1],
                [0],
                [shape.size.min() < np.median(shape.size) / OBLONG],
            ]
        if shape.type[0] == kinds.mjGEOM_CAPSULE:
            return np.outer([1, 0, 0], own[2])
    return body.data.body(foot).xmat.reshape(3, 3).copy()

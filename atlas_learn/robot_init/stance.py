"""Chooses a model's home pose, and soles for feet that have no simple collision shape."""

from typing import Any

import mujoco
import numpy as np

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
        return _within_limits(body, pose), f"the keyframe {chosen[0]!r}{choice}"
    zero = _within_limits(body, np.zeros(len(body.joints)))
    body.place(zero)
    pitches = np.isin(body.joints, body.legs) & (np.abs(body.data.xaxis[body.ids, 1]) > ACROSS)
    knees = pitches & (np.minimum(-body.lower, body.upper) < STRAIGHT)
    if body.wheels or not body.feet:
        return zero, "every joint at zero, or as near as its range allows"
    crouch = _crouch(body, knees, pitches & ~knees)
    return crouch, "knees off their stops, and the feet under the body"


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


def _crouch(body: Morphology, knees: Mask, others: Mask) -> Floats:
    """Bend the knees, and let the other pitch joints keep the feet level and the body over them."""
    model, data = body.model, body.data
    pose, dofs = body.pose.copy(), model.jnt_dofadr[body.ids[others]]
    feet = [data.body(foot) for foot in body.feet]
    level = [foot.xmat.reshape(3, 3).copy() for foot in feet]
    hips = [model.joint(body.urdf.joints_above(foot)[-1]).id for foot in body.feet]
    spread = data.xanchor[hips, 0] - data.xanchor[hips, 0].mean()
    bend = np.minimum(BEND, (body.upper - body.lower) / 2)
    pose[knees] = np.clip(0, body.lower + bend, body.upper - bend)[knees]
    linear, angular = np.zeros((2, 3, model.nv))
    for _ in range(10):
        body.place(pose)
        rows, errors = [], []
        for name, foot, start, ahead in zip(body.feet, feet, level, spread, strict=True):
            middle = body.outline(name).mean(axis=0)
            mujoco.mj_jac(model, data, linear, angular, middle, foot.id)
            rows.append(linear[0, dofs])
            errors.append(body.centre[0] + ahead - middle[0])
            if np.count_nonzero(angular[1, dofs]) > 1:  # it has an ankle
                rows.append(angular[1, dofs])
                errors.append((start @ foot.xmat.reshape(3, 3).T)[0, 2])
        pose[others] += np.linalg.lstsq(np.array(rows), np.array(errors), rcond=1e-3)[0]
        pose = _within_limits(body, pose)
    return pose

"""Works out the floor space that a motion sweeps, from the reference that its policy embeds."""

import json

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.rotations import quaternion_yaw, rotation_matrix, yaw_rotation
from atlas_policy.library import LoadedBehavior
from atlas_policy.reference import REFERENCE_KEY, EmbeddedReference
from atlas_sim.course import COURSE_KEY

# Shares of the base's height at the start. They include the policy's tracking error.
TRUNK_RADIUS, LIMB_RADIUS, HEAD_HEIGHT = 0.5, 0.35, 0.8
REACH = 0.9  # round the anchor of a reference that does not say where the limbs are
SPACING = 0.15  # m between the discs


def with_sweep(loaded: LoadedBehavior) -> Behavior:
    """The record with its `sweep`. One that starts on the floor has none, since it cannot leave."""
    behavior, metadata = loaded.behavior, loaded.policy.metadata
    if behavior.sweep is not None or behavior.entry.min_tilt:
        return behavior
    if COURSE_KEY in metadata:
        discs = _of_course(metadata[COURSE_KEY])
    elif REFERENCE_KEY in metadata:
        discs = _of_reference(EmbeddedReference.from_text(metadata[REFERENCE_KEY]))
    else:
        return behavior
    return behavior.model_copy(update={"sweep": discs})


def _of_course(text: str) -> list[tuple[float, float, float]]:
    course = json.loads(text)
    if course.get("box"):  # it is meant to meet that
        return []
    base = np.array(course["position"])
    size, up = base[0, 2], rotation_matrix(np.array(course["orientation"]))[..., 2]
    trunk = np.concatenate([base, base + HEAD_HEIGHT * size * up])
    limbs = np.concatenate([base + offsets for offsets in course["limbs"].values()])
    return _discs(trunk, TRUNK_RADIUS * size) + _discs(limbs, LIMB_RADIUS * size)


def _of_reference(reference: EmbeddedReference) -> list[tuple[float, float, float]]:
    anchor, yaw = reference.position_world, quaternion_yaw(reference.orientation[0])
    return _discs((anchor - anchor[0]) @ yaw_rotation(yaw), REACH * anchor[0, 2])


def _discs(points: Floats, radius: float) -> list[tuple[float, float, float]]:
    spots = set(map(tuple, np.round(points[:, :2] / SPACING).astype(int).tolist()))
    size = round(float(radius), 2)
    return [(round(SPACING * x, 2), round(SPACING * y, 2), size) for x, y in sorted(spots)]

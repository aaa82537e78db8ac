"""Works out the floor space that a motion sweeps, from the reference that its policy embeds."""

from collections.abc import Iterable

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.behavior import Behavior
from atlas_core.files import decode_json, parse
from atlas_core.rotations import quaternion_yaw, rotation_matrix, yaw_rotation
from atlas_policy.library import LoadedBehavior
from atlas_policy.reference import REFERENCE_KEY, ReferenceFrames
from atlas_sim.course import COURSE_KEY, Course

# Shares of the base's height at the start. They include the policy's tracking error.
TRUNK_RADIUS, LIMB_RADIUS, HEAD_HEIGHT = 0.5, 0.35, 0.8
REACH = 0.9  # round the anchor of a reference that does not say where the limbs are
SPACING, MAX_DISCS = 0.15, 100  # m between the discs, and how many there are of one size


def with_sweep(loaded: LoadedBehavior) -> Behavior:
    """The record with its `sweep`. One that starts on the floor has none, since it cannot leave."""
    behavior, metadata, path = loaded.behavior, loaded.policy.metadata, loaded.policy.path
    if behavior.sweep is not None or behavior.entry.min_tilt:
        return behavior
    if COURSE_KEY in metadata:
        stored = decode_json(metadata[COURSE_KEY], f"{path}: the course inside it is damaged")
        discs = _of_course(parse(Course, stored, path))
    elif REFERENCE_KEY in metadata:
        discs = _of_reference(ReferenceFrames.from_text(metadata[REFERENCE_KEY]))
    else:
        return behavior
    return behavior.model_copy(update={"sweep": discs})


def sweep_along(paths: Iterable[Floats], reach: float) -> list[tuple[float, float, float]]:
    """Discs round paths of x, y and yaw, each seen from its start. The limbs `reach` so far (m)."""
    seen = [(path - path[0]) @ yaw_rotation(path[0, 2]) for path in paths]
    return _discs(np.concatenate(seen), reach + LIMB_RADIUS)


def _of_course(course: Course) -> list[tuple[float, float, float]]:
    if course.box:  # it is meant to meet that
        return []
    base = np.array(course.position)
    size, up = base[0, 2], rotation_matrix(np.array(course.orientation))[..., 2]
    trunk = np.concatenate([base, base + HEAD_HEIGHT * size * up])
    limbs = np.concatenate([base + offsets for offsets in course.limbs.values()])
    return _discs(trunk, TRUNK_RADIUS * size) + _discs(limbs, LIMB_RADIUS * size)


def _of_reference(reference: ReferenceFrames) -> list[tuple[float, float, float]]:
    anchor, yaw = reference.position_world, quaternion_yaw(reference.orientation[0])
    return _discs((anchor - anchor[0]) @ yaw_rotation(yaw), REACH * anchor[0, 2])


def _discs(points: Floats, radius: float) -> list[tuple[float, float, float]]:
    """Discs on a lattice, which is coarser for a motion that goes far."""
    spacing = SPACING
    while len(spots := np.unique(np.round(points[:, :2] / spacing), axis=0)) > MAX_DISCS:
        spacing *= 2
    size = round(max(float(radius), SPACING) + spacing - SPACING, 2)
    return [(x, y, size) for x, y in (spacing * spots).round(2).tolist()]

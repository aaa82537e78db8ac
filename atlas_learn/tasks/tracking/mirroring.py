"""Left-right symmetry in tracking, for a recipe's `symmetric`, `mirror` and `mirrored` keys."""

import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.robot import Robot
from atlas_policy.mirror import other_side
from atlas_sim.course import Course
from atlas_sim.criteria import MEASURES, Criterion

ALIGNED = 0.9999  # the cosine of 0.8°


def check_symmetry(robot: Robot, learned: list[str], key: str) -> None:
    """Refuse a robot or learned joints that have no mirror image, naming the recipe's `key`."""
    pairs = {joint: other_side(joint) for joint in robot.joints}
    if set(pairs.values()) != set(pairs) or any(pairs[j] == j for j in robot.leg_joints):
        raise AtlasError(f"{key}: the joints' names must pair up by the words left and right")
    if abs(robot.imu_rotation[1, 1]) < ALIGNED:
        raise AtlasError(f"{key}: the IMU's y axis must point sideways")
    if {pairs[joint] for joint in learned} != set(learned):
        raise AtlasError(f"{key}: the same joints must be learned on the left and on the right")


def mirrored_course(course: Course) -> Course:
    """Reflect a course and its criteria, so that the mirrored policy can be judged."""

    def flipped(rows: object, *sign: int) -> list[list[float]]:
        return (np.array(rows) * sign).tolist()

    changes: dict[str, object] = {
        "position": flipped(course.position, 1, -1, 1),
        "orientation": flipped(course.orientation, 1, -1, 1, -1),
        "limbs": {other_side(n): flipped(rows, 1, -1, 1) for n, rows in course.limbs.items()},
        "contacts": {other_side(link): rows for link, rows in course.contacts.items()},
        "criteria": {name: _mirrored(name, each) for name, each in course.criteria.items()},
    }
    return Course.model_validate(dict(course) | changes)


def _mirrored(measure: str, criterion: Criterion) -> Criterion:
    changes: dict[str, object] = {"links": [other_side(link) for link in criterion.links]}
    if MEASURES[measure].is_handed:
        changes["min"] = None if criterion.max is None else -criterion.max
        changes["max"] = None if criterion.min is None else -criterion.min
    return criterion.model_copy(update=changes)

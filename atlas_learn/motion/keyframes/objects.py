"""The path of an animation's object, which is keyed by hand or carried by a link."""

from itertools import pairwise

import numpy as np
from transforms3d.euler import mat2euler

from atlas_core.arrays import Floats
from atlas_data.motion.animation import Animation, ObjectPlacement
from atlas_learn.motion.geometry import from_angles, to_quaternions, turned
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import smoothstep, spline


def object_poses(
    animation: Animation, kinematics: KinematicModel, times: Floats, configurations: Floats
) -> Floats | None:
    keys = {
        int(np.abs(times - key.time).argmin()): key.object for key in animation.keys if key.object
    }
    if not keys:
        return None
    keys[len(times)] = ObjectPlacement()  # so that it can be held to the end
    places, held = [animation.figures(keys[min(keys)], np.zeros(6))], []
    for first, last in pairwise(keys):
        place = places[-1]
        if link := keys[first].held_by:
            position, rotation = _carried(kinematics, configurations[first : last + 1], link, place)
            angles = np.unwrap([place[3:], *map(mat2euler, rotation)], axis=0)
            place = np.r_[position[-1], angles[-1]]
        places.append(animation.figures(keys[last], place))
        if link:  # it drifts in the grip to whatever the next key states
            drift = np.outer(smoothstep(np.linspace(0, 1, len(position))), places[-1] - place)
            held.append((first, position + drift[:, :3], from_angles(drift[:, 3:]) @ rotation))
    path = spline(np.array([*keys], float), np.array(places), np.arange(float(len(times))))
    positions, rotations = path[:, :3], from_angles(path[:, 3:])
    for first, position, rotation in held:
        frames = slice(first, first + len(position))
        positions[frames], rotations[frames] = position, rotation
    return np.hstack([positions, to_quaternions(rotations)])


def _carried(
    kinematics: KinematicModel, configurations: Floats, link: str, place: Floats
) -> tuple[Floats, Floats]:
    positions, rotations = (
        poses[:, 0] for poses in kinematics.body_poses(configurations, [kinematics.body(link)])
    )
    moves = rotations @ rotations[0].T
    return positions + turned(moves, place[:3] - positions[0]), moves @ from_angles(place[3:])

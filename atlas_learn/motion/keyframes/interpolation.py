"""Interpolates an animation between its keys, with IK to keep its contacts on the floor."""

from itertools import pairwise

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_data.motion import Motion
from atlas_data.motion.animation import Animation, ObjectPlacement
from atlas_learn import RATE
from atlas_learn.motion.geometry import (
    Z,
    from_angles,
    from_quaternions,
    inverse,
    length,
    rotated,
    to_angles,
    to_quaternions,
    unit,
)
from atlas_learn.motion.ik.solver import RESTING
from atlas_learn.motion.ik.tasks import ComTask, ContactTask, IkTask, PositionTask, pose_tasks
from atlas_learn.motion.ik.wheels import RollingTask, spin_wheels
from atlas_learn.motion.keyframes.resolver import KeyResolver, ResolvedKey
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.foot_path import swing_clearance
from atlas_learn.motion.signals import gentle_slopes, runs, sample_times, smoothstep, spline

COM, TURN, HUB = 30.0, 5.0, 20.0  # weights of staying on the curves through the keys
GRIP = 100.0  # weight of a touching link not slipping
MEMORY = 0.5  # of the last frame's departure from the curves that the next is drawn to
MAX_DEVIATION = 0.1  # m by which wheels may hold the body off its curve


def animate(animation: Animation, kinematics: KinematicModel) -> Motion:
    """Turn an animation into a motion: resolve its keys, spline them, and correct each frame."""
    resolver = KeyResolver(animation, kinematics)
    keys = resolver.resolve()
    key_times = np.array([key.time for key in keys])
    times = key_times[0] + sample_times(np.ptp(key_times) + 0.99 / RATE)
    configurations = spline(key_times, np.array([key.qpos for key in keys]), times)
    links = sorted({*resolver.feet, *(link for key in keys for link in key.down)})
    contacts = {link: np.zeros(len(times), bool) for link in links}
    if kinematics.floating:
        configurations[:, 3:7] = _orientations(keys, key_times, times)
        com_path = _com_path(keys, key_times, times, kinematics)
        configurations[:, :3] += com_path - kinematics.com_path(configurations)
        desired_path = configurations.copy()
        earlier = np.searchsorted(key_times, times + 1e-6) - 1  # on a key, both are that key
        later = np.searchsorted(key_times, times - 1e-6).clip(max=len(keys) - 1)
        was_down = set[str]()
        for i, time in enumerate(times):
            span = _Span(resolver, keys[earlier[i]], keys[later[i]], was_down)
            was_down = span.down
            last = max(i - 1, 0)
            change = configurations[last] - desired_path[last]
            configurations[i] = span.frame(
                time, configurations[last], desired_path[i], change, com_path[i]
            )
            for link in span.down:
                contacts[link][i] = True
        spin_wheels(kinematics, configurations, resolver.feet.values(), contacts)
    object_pose = _object_poses(animation, kinematics, times, configurations)
    return kinematics.motion(configurations, contacts, object_pose)


class _Span:
    """The time between two keys. A link that is on the floor at both stays on it."""

    def __init__(
        self, resolver: KeyResolver, before: ResolvedKey, after: ResolvedKey, was_down: set[str]
    ) -> None:
        self._resolver, self._kinematics = resolver, resolver.kinematics
        self._before, self._after = before, after
        self.down, self._was_down = before.down & after.down, was_down

    def frame(
        self, time: float, previous: Floats, desired: Floats, change: Floats, com: Floats
    ) -> Floats:
        """`change` is what the floor did to the frame before. Starting from it avoids jitter."""
        resolver, kinematics = self._resolver, self._kinematics
        before, after = self._before, self._after
        kinematics.set_qpos(previous)
        tasks = [task for link in sorted(self.down) for task in self._contact(link)]
        tasks.append(ComTask(com, COM))
        kinematics.set_qpos(desired)
        hubs = [kinematics.body(link) for link in sorted(self.down & resolver.wheels.keys())]
        tasks += [PositionTask(hub, kinematics.position(hub), HUB * (1 - Z)) for hub in hubs]
        stiffness = resolver.stiffness(before.down | after.down)
        stiffness[3:6] = TURN
        min_heights = {kinematics.body(link): RESTING for link in before.planted & after.planted}
        air_time = np.minimum(time - before.time, after.time - time)
        for link in (before.planted ^ after.planted) - self.down:
            min_heights[kinematics.body(link)] = swing_clearance(air_time)
        start, posture = desired + change, desired + MEMORY * change
        start[3:7], posture[3:7] = unit(start[3:7]), unit(posture[3:7])
        qpos = resolver.solver.solve(start, tasks, posture, stiffness, min_heights, 12)
        if hubs and length((kinematics.com() - com)[:2]) > MAX_DEVIATION:
            raise AtlasError(f"at {time:.2f} s the wheels do not point where the base goes")
        return qpos

    def _contact(self, link: str) -> list[IkTask]:
        kinematics, staying = self._kinematics, link in self._was_down
        if link in self._before.anchors and link in self._after.anchors:
            return pose_tasks(kinematics.body(link), *self._before.anchors[link])
        if link in self._resolver.wheels and staying:
            return [RollingTask.from_current(kinematics, self._resolver.wheels[link])]
        return [ContactTask.from_current(kinematics, kinematics.body(link), GRIP * staying)]


def _orientations(keys: list[ResolvedKey], key_times: Floats, times: Floats) -> Floats:
    """The stated angles carry whole turns. The IK's corrections are splined separately."""
    angles = np.array([key.angles for key in keys])
    solved = from_quaternions(np.array([key.qpos[3:7] for key in keys]))
    added = to_quaternions(solved @ inverse(from_angles(angles)))
    stated = from_angles(spline(key_times, angles, times))
    return to_quaternions(from_quaternions(spline(key_times, added, times)) @ stated)


def _com_path(
    keys: list[ResolvedKey], key_times: Floats, times: Floats, kinematics: KinematicModel
) -> Floats:
    """The path of the centre of mass. In the air it falls freely, along axes that no key states."""
    com_path = kinematics.com_path(np.array([key.qpos for key in keys]))
    falling = np.full_like(com_path, np.nan)  # velocities
    for flight in runs(np.array([not key.down for key in keys])):
        ends = [k for k in (flight.start - 1, flight.stop) if 0 <= k < len(keys)]
        for axis, path in enumerate(com_path.T):
            known = [k for k in range(flight.start, flight.stop) if keys[k].stated[axis]]
            if len(ends) == 2 and not known:
                whole, pull = slice(ends[0], ends[1] + 1), GRAVITY * Z[axis]
                t = key_times[whole] - key_times[ends[0]]
                speed = (path[ends[1]] - path[ends[0]]) / t[-1] + pull * t[-1] / 2
                path[whole] = path[ends[0]] + speed * t - pull * t**2 / 2
                falling[whole, axis] = speed - pull * t
            elif known := sorted(known + ends):
                path[flight] = np.interp(key_times[flight], key_times[known], path[known])
            elif Z[axis]:
                raise AtlasError("nothing is ever on the floor, so a key must state the base's 'z'")
    slopes = np.where(np.isnan(falling), gentle_slopes(key_times, com_path), falling)
    return spline(key_times, com_path, times, slopes)


def _object_poses(
    animation: Animation, kinematics: KinematicModel, times: Floats, configurations: Floats
) -> Floats | None:
    """The path of the animation's object, which follows its own keys or a link that holds it."""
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
            angles = np.unwrap([place[3:], *to_angles(rotation)], axis=0)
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
    poses = kinematics.body_poses(configurations, [kinematics.body(link)])
    positions, rotations = poses[0][:, 0], poses[1][:, 0]
    moves = rotations @ rotations[0].T
    return positions + rotated(moves, place[:3] - positions[0]), moves @ from_angles(place[3:])

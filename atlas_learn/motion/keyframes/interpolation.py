"""The frames between an animation's keys."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot import GRAVITY
from atlas_data.motion import Motion
from atlas_data.motion.animation import Animation
from atlas_learn import RATE
from atlas_learn.motion.geometry import (
    Z,
    from_angles,
    from_quaternions,
    inverse,
    length,
    to_quaternions,
    unit,
)
from atlas_learn.motion.ik.solver import RESTING
from atlas_learn.motion.ik.tasks import Centre, Goal, Point, Touch, placed
from atlas_learn.motion.ik.wheels import Roll, spin
from atlas_learn.motion.keyframes.objects import object_poses
from atlas_learn.motion.keyframes.resolver import KeyResolver, Resolved
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.foot_path import LEAST_LIFT, LIFT_TIME
from atlas_learn.motion.signals import gentle_slopes, runs, sample_times, smoothstep, spline

CENTRE, TURN, HUB = 30.0, 5.0, 20.0  # weights of staying on the curves through the keys
GRIP = 100.0  # weight of a touching link not slipping
MEMORY = 0.5  # of the last frame's departure from the curves that the next is drawn to
MAX_ASTRAY = 0.1  # m by which wheels may hold the body off its curve


def animate(animation: Animation, kinematics: KinematicModel) -> Motion:
    resolver = KeyResolver(animation, kinematics)
    keys = resolver.resolve()
    key_times = np.array([key.time for key in keys])
    times = key_times[0] + sample_times(np.ptp(key_times) + 0.99 / RATE, None, None)
    configurations = spline(key_times, np.array([key.qpos for key in keys]), times)
    links = sorted({*resolver.feet, *(link for key in keys for link in key.down)})
    contacts = {link: np.zeros(len(times), bool) for link in links}
    if kinematics.floating:
        configurations[:, 3:7] = _orientations(keys, key_times, times)
        centres = _centres(keys, key_times, times, kinematics)
        configurations[:, :3] += centres - kinematics.com_path(configurations)
        wishes = configurations.copy()
        earlier = np.searchsorted(key_times, times + 1e-6) - 1  # on a key, both are that key
        later = np.searchsorted(key_times, times - 1e-6).clip(max=len(keys) - 1)
        span = _Span(resolver, kinematics, keys[0], keys[0], set())
        for i, time in enumerate(times):
            span = _Span(
                resolver, kinematics, keys[earlier[i]], keys[later[i]], span.down if i else set()
            )
            last = max(i - 1, 0)
            change = configurations[last] - wishes[last]
            configurations[i] = span.frame(
                time, configurations[last], wishes[i], change, centres[i]
            )
            for link in span.down:
                contacts[link][i] = True
        spin(kinematics, configurations, resolver.feet.values(), contacts)
    thing = object_poses(animation, kinematics, times, configurations)
    return kinematics.motion(configurations, contacts, thing)


class _Span:
    """Between two keys, what is down at both stays down."""

    def __init__(
        self,
        resolver: KeyResolver,
        kinematics: KinematicModel,
        before: Resolved,
        after: Resolved,
        was_down: set[str],
    ) -> None:
        self._resolver, self._kinematics, self._before, self._after = (
            resolver,
            kinematics,
            before,
            after,
        )
        self.down, self._was_down = before.down & after.down, was_down

    def frame(
        self, time: float, previous: Floats, wish: Floats, change: Floats, centre: Floats
    ) -> Floats:
        """`change` is what the floor did to the frame before. Starting from it avoids jitter."""
        resolver, kinematics, before, after = (
            self._resolver,
            self._kinematics,
            self._before,
            self._after,
        )
        kinematics.set_qpos(previous)
        goals = [goal for link in sorted(self.down) for goal in self._contact(link)]
        goals.append(Centre(centre, np.full(3, CENTRE)))
        kinematics.set_qpos(wish)
        hubs = [kinematics.body(link) for link in sorted(self.down & resolver.wheels.keys())]
        goals += [
            Point(hub, np.zeros(3), kinematics.data.xpos[hub].copy(), HUB * (1 - Z)) for hub in hubs
        ]
        stiffness = resolver.stiffness(before.down | after.down)
        stiffness[3:6] = TURN
        lifts = {kinematics.body(link): RESTING for link in before.planted & after.planted}
        lift = LEAST_LIFT * smoothstep(
            np.minimum(time - before.time, after.time - time) / LIFT_TIME
        )
        lifts |= {
            kinematics.body(link): float(lift)
            for link in before.planted ^ after.planted
            if link not in self.down
        }
        start, posture = wish + change, wish + MEMORY * change
        start[3:7], posture[3:7] = unit(start[3:7]), unit(posture[3:7])
        qpos = resolver.solver.solve(start, goals, posture, stiffness, lifts, 12)
        if hubs and length((kinematics.com() - centre)[:2]) > MAX_ASTRAY:
            raise AtlasError(f"at {time:.2f} s the wheels do not point where the base goes")
        return qpos

    def _contact(self, link: str) -> list[Goal]:
        kinematics, staying = self._kinematics, link in self._was_down
        if link in self._before.anchors and link in self._after.anchors:
            return placed(kinematics.body(link), *self._before.anchors[link])
        if link in self._resolver.wheels and staying:
            return [Roll.following(kinematics, self._resolver.wheels[link])]
        return [Touch.following(kinematics, kinematics.body(link), GRIP * staying)]


def _orientations(keys: list[Resolved], key_times: Floats, times: Floats) -> Floats:
    """The stated angles carry whole turns. What the floor added to them is blended apart."""
    angles = np.array([key.angles for key in keys])
    solved = from_quaternions(np.array([key.qpos[3:7] for key in keys]))
    added = to_quaternions(solved @ inverse(from_angles(angles)))
    stated = from_angles(spline(key_times, angles, times))
    return to_quaternions(from_quaternions(spline(key_times, added, times)) @ stated)


def _centres(
    keys: list[Resolved], key_times: Floats, times: Floats, kinematics: KinematicModel
) -> Floats:
    """The path of the centre of mass. In the air it falls freely, along axes that no key states."""
    centres = kinematics.com_path(np.array([key.qpos for key in keys]))
    falling = np.full_like(centres, np.nan)  # velocities
    for flight in runs(np.array([not key.down for key in keys])):
        ends = [k for k in (flight.start - 1, flight.stop) if 0 <= k < len(keys)]
        for axis, path in enumerate(centres.T):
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
    slopes = np.where(np.isnan(falling), gentle_slopes(key_times, centres), falling)
    return spline(key_times, centres, times, slopes)

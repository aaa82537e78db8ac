"""How far a rehearsal is from what its keys say of the base, the floor and balance."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_core.rotations import gravity_in_body, pitch_of, quaternion_yaw
from atlas_data.motion.animation import Animation, Key
from atlas_learn import RATE
from atlas_learn.motion.keyframes.poses import matching_links
from atlas_learn.motion.keyframes.rehearsal import Rehearsal, Takes
from atlas_learn.motion.kinematic_model import KinematicModel

# A miss of each of these counts as 1.
PLACE, ANGLE = 0.04, 0.12  # m and rad, of the base
GAP, SLANT = 0.015, 0.15  # m and rad, of a link that should be planted or in the air
SWAY = 0.03  # m, of the capture point from the middle of the planted links
SPIN = 0.8  # rad/s, of the base while balanced
STRAY = 0.02  # s of a link on the floor that no key allows there
EXCESS_SPEED = 1.0  # rad/s beyond `SPEED_SHARE` of a joint's no-load speed
ROOM, CROWDING = 0.2, 0.05  # rad to an end stop, which a policy needs for corrections, and less

CLEARANCE = 0.03  # m under the feet, in flight
SPEED_SHARE = 0.75
DIVERGED = 1e4  # the cost of a take whose simulation diverged


class Aims:
    """A key's `base`, `planted` and `balanced` hold at that key alone."""

    def __init__(
        self, animation: Animation, kinematics: KinematicModel, rehearsal: Rehearsal
    ) -> None:
        self._animation, self._kinematics, self._links = animation, kinematics, rehearsal.links
        self._frames = np.floor(rehearsal.key_times * RATE + 1e-3).astype(int)
        named = [
            name for key in animation.keys for name in (key.planted or []) + (key.touching or [])
        ]
        allowed = matching_links(named, self._links) | set(kinematics.robot.file.feet)
        self._forbidden = ~np.isin(self._links, list(allowed))

    def costs(self, takes: Takes) -> Floats:
        """Large misses count only in proportion, so that no one of them hides the others."""
        misses = [np.array([*self.misses(takes, i).values()]) for i in range(len(takes.diverged))]
        return (np.hypot(1, misses) - 1).sum(axis=1) + DIVERGED * takes.diverged

    def misses(self, takes: Takes, take: int) -> dict[str, float]:
        kinematics, path = self._kinematics, takes.configurations[take]
        robot, joints = kinematics.robot, path[:, kinematics.qpos_of]
        speeds = RATE * np.abs(np.diff(joints, axis=0))
        room = np.minimum(joints - robot.lower, robot.upper - joints)[:, np.ptp(joints, axis=0) > 0]
        strayed = takes.on_floor[take][:, self._forbidden].sum() / RATE
        too_fast = (speeds - SPEED_SHARE * robot.no_load_speed).max(initial=0)
        found = {
            "other links on the floor": strayed / STRAY,
            "joint speed": too_fast / EXCESS_SPEED,
            "end stops": (ROOM - room).max(initial=0) / CROWDING,
        }
        places = np.hstack([path[:, :3], _angles(path[:, 3:7])])
        for key, frame in zip(self._animation.keys[1:], self._frames[1:], strict=True):
            errors = places[frame] - self._animation.figures(key.base, places[frame])
            errors /= np.repeat([PLACE, ANGLE], 3)
            at_key = {n: x for (n, aim), x in zip(key.base, errors, strict=True) if aim is not None}
            at_key |= self._stance(key, path[frame - 1], path[frame])
            found |= {f"{name} at {key.time:g} s": float(miss) for name, miss in at_key.items()}
        return found

    def _stance(self, key: Key, before: Floats, now: Floats) -> dict[str, float]:
        if key.planted is None:
            return {}
        kinematics, robot = self._kinematics, self._kinematics.robot
        earlier, centre = kinematics.com_path(np.array([before, now]))
        links = sorted(matching_links(key.planted, self._links))
        bodies = [kinematics.body(link) for link in links or robot.file.feet]
        heights = np.array([kinematics.lowest_point(body)[2] for body in bodies])
        if not links:
            return {"flight": max(CLEARANCE - heights.min(), 0) / GAP}
        misses = {"planted": heights.max() / GAP}
        if robot.kp.all() and (feet := [kinematics.body(n) for n in links if n in robot.file.feet]):
            misses["flat feet"] = (
                np.linalg.norm(kinematics.rotation(np.array(feet))[:, 2, :2]) / SLANT
            )
        if key.balanced:
            capture = centre + RATE * (centre - earlier) * np.sqrt(max(centre[2], 0) / GRAVITY)
            misses["balance"] = (
                np.linalg.norm((capture - kinematics.support_centre(links))[:2]) / SWAY
            )
            misses["spin"] = 2 * RATE * np.linalg.norm(now[3:7] - before[3:7]) / SPIN
        return misses


def _angles(orientations: Floats) -> Floats:
    """Roll, pitch and yaw, which count whole turns. For a flip or a spin, but not both."""
    down = gravity_in_body(orientations)
    pitch, yaw = pitch_of(orientations), quaternion_yaw(orientations)
    return np.column_stack([np.arcsin(-down[:, 1].clip(-1, 1)), np.unwrap(pitch), np.unwrap(yaw)])

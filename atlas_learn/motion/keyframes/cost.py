"""The cost that `atlas refine` minimises: how far a rehearsal is from what its keys ask."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot import GRAVITY
from atlas_core.rotations import gravity_in_body, pitch_of, quaternion_yaw
from atlas_data.motion.animation import Animation, Key
from atlas_learn import RATE
from atlas_learn.motion.keyframes.poses import matching_links
from atlas_learn.motion.keyframes.rehearsal import Rehearsal, RehearsalRollouts

# Tolerances: an error of this size counts as 1.
POSITION, ANGLE = 0.04, 0.12  # m and rad, of the base
GAP, TILT = 0.015, 0.15  # m and rad, of a link that should be planted or in the air
BALANCE = 0.03  # m, of the capture point from the middle of the planted links
SPIN = 0.8  # rad/s, of the base while balanced
FORBIDDEN_CONTACT = 0.02  # s of a link on the floor that no key allows there
EXCESS_SPEED = 1.0  # rad/s beyond `SPEED_SHARE` of a joint's no-load speed
END_STOP = 0.05  # rad into `END_STOP_MARGIN`

CLEARANCE = 0.03  # m under the feet, in flight
SPEED_SHARE = 0.75
END_STOP_MARGIN = 0.2  # rad, which a policy needs for corrections
DIVERGED = 1e4  # the cost of a rollout whose simulation diverged


class RehearsalCost:
    """Scores rollouts against each key's `base`, `planted` and `balanced`, at that key's time."""

    def __init__(self, animation: Animation, rehearsal: Rehearsal) -> None:
        self._animation, self._kinematics = animation, rehearsal.kinematics
        self._links = rehearsal.links
        self._frames = np.floor(rehearsal.key_times * RATE + 1e-3).astype(int)
        named = [
            name for key in animation.keys for name in (key.planted or []) + (key.touching or [])
        ]
        allowed = matching_links(named, self._links) | set(self._kinematics.robot.file.feet)
        self._forbidden = ~np.isin(self._links, list(allowed))

    def costs(self, rollouts: RehearsalRollouts) -> Floats:
        """Sum a pseudo-Huber loss of each rollout's misses, so that no large one hides the rest."""
        indices = range(len(rollouts.diverged))
        misses = [[*self.misses(rollouts, i).values()] for i in indices]
        return (np.hypot(1, misses) - 1).sum(axis=1) + DIVERGED * rollouts.diverged

    def misses(self, rollouts: RehearsalRollouts, index: int) -> dict[str, float]:
        """One rollout's errors by name, each in units of its tolerance."""
        kinematics, path = self._kinematics, rollouts.configurations[index]
        robot, joints = kinematics.robot, path[:, kinematics.qpos_of]
        speeds = RATE * np.abs(np.diff(joints, axis=0))
        room = np.minimum(joints - robot.lower, robot.upper - joints)[:, np.ptp(joints, axis=0) > 0]
        forbidden_time = rollouts.on_floor[index][:, self._forbidden].sum() / RATE
        too_fast = (speeds - SPEED_SHARE * robot.no_load_speed).max(initial=0)
        found = {
            "other links on the floor": forbidden_time / FORBIDDEN_CONTACT,
            "joint speed": too_fast / EXCESS_SPEED,
            "end stops": (END_STOP_MARGIN - room).max(initial=0) / END_STOP,
        }
        places = np.hstack([path[:, :3], _angles(path[:, 3:7])])
        for key, frame in zip(self._animation.keys[1:], self._frames[1:], strict=True):
            errors = places[frame] - self._animation.figures(key.base, places[frame])
            errors /= np.repeat([POSITION, ANGLE], 3)
            at_key = {n: x for (n, aim), x in zip(key.base, errors, strict=True) if aim is not None}
            at_key |= self._stance(key, path[frame - 1], path[frame])
            found |= {f"{name} at {key.time:g} s": float(miss) for name, miss in at_key.items()}
        return found

    def _stance(self, key: Key, before: Floats, now: Floats) -> dict[str, float]:
        if key.planted is None:
            return {}
        kinematics, robot = self._kinematics, self._kinematics.robot
        earlier, com = kinematics.com_path(np.array([before, now]))
        links = sorted(matching_links(key.planted, self._links))
        bodies = [kinematics.body(link) for link in links or robot.file.feet]
        heights = np.array([kinematics.height(body) for body in bodies])
        if not links:
            return {"flight": max(CLEARANCE - heights.min(), 0) / GAP}
        misses = {"planted": heights.max() / GAP}
        if robot.kp.all() and (feet := [kinematics.body(n) for n in links if n in robot.file.feet]):
            normals = kinematics.rotation(np.array(feet))[:, 2]
            misses["flat feet"] = np.linalg.norm(normals[:, :2]) / TILT
        if key.balanced:
            capture = com + RATE * (com - earlier) * np.sqrt(max(com[2], 0) / GRAVITY)
            offset = capture - kinematics.support_centre(links)
            misses["balance"] = np.linalg.norm(offset[:2]) / BALANCE
            misses["spin"] = 2 * RATE * np.linalg.norm(now[3:7] - before[3:7]) / SPIN
        return misses


def _angles(orientations: Floats) -> Floats:
    """Roll, pitch and yaw, which count whole turns. For a flip or a spin, but not both."""
    down = gravity_in_body(orientations)
    pitch, yaw = pitch_of(orientations), quaternion_yaw(orientations)
    return np.column_stack([np.arcsin(-down[:, 1].clip(-1, 1)), np.unwrap(pitch), np.unwrap(yaw)])

"""`robot.sim`: what a test may read of a simulated world, and do to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_sim.ground_truth import MAX_BENT_TILT, Pose
from atlas_sim.perturbations import SHOVE_TIME
from atlas_stack.lockstep import Lockstep


class BodyContact(NamedTuple):
    """Two bodies that touch. The floor, like any geom outside a body, belongs to `world`."""

    first: str
    second: str
    force: float  # N, along the normals


@dataclass
class _Push:
    body: int
    force_world: Floats
    ticks_left: int


class Simulation:
    """Ground truth, pushes and placing in a lockstep run. No method lets time pass.

    Vectors are in the world's frame. A body is a link of the robot, or a body of the scene.
    """

    def __init__(self, run: Lockstep) -> None:
        self._run, self._pushes = run, list[_Push]()
        run.add("pushes", self._end_pushes)

    @property
    def model(self) -> mujoco.MjModel:
        """MuJoCo's own model. A change acts on the physics and on the cameras."""
        return self._run.plant.model

    @property
    def data(self) -> mujoco.MjData:
        return self._run.plant.data

    @property
    def time(self) -> float:
        """Simulated seconds since the start."""
        return self._run.time

    def pose(self, body: str) -> Pose:
        """The position (m) and the wxyz orientation of a body, or of a site."""
        if mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_SITE, body) < 0:
            self._id(body)
        return self._run.truth.frame_pose(body)

    def velocity(self, body: str) -> tuple[Floats, Floats]:
        """The linear velocity (m/s) of a body's origin, and its angular velocity (rad/s)."""
        self._id(body)
        return self._run.truth.velocity(body)

    def contacts(self) -> list[BodyContact]:
        """Each pair of bodies that touch now, the hardest first."""
        forces = self._run.truth.contact_forces()
        found = [BodyContact(first, second, force) for (first, second), force in forces.items()]
        return sorted(found, key=lambda contact: -contact.force)

    def has_fallen(self) -> bool:
        """Whether anything but a foot is on the ground now, or the base has tipped over."""
        return self._run.truth.has_fallen(MAX_BENT_TILT)

    def push(self, impulse: Sequence[float], body: str | None = None) -> None:
        """Gives a body, by default the robot's heaviest link, an impulse (N·s) over 0.1 s."""
        period = self._run.robot.period
        ticks = round(SHOVE_TIME / period)
        pushed = self._run.perturbations.heaviest_link if body is None else self._id(body)
        push = _Push(pushed, _vector(impulse, 3, "an impulse") / (ticks * period), ticks)
        self.data.xfrc_applied[pushed, :3] += push.force_world
        self._pushes.append(push)

    def place(
        self, body: str, position: Sequence[float], orientation: Sequence[float] | None = None
    ) -> None:
        """Moves a loose thing, and leaves it at rest. It turns only if given a wxyz orientation."""
        model, thing = self.model, self.model.body(self._id(body))
        if body in self._run.robot.urdf.links:
            raise AtlasError(f"'{body}' is part of the robot, which moves only by physics")
        if not thing.jntnum[0] or model.jnt_type[thing.jntadr[0]] != mujoco.mjtJoint.mjJNT_FREE:
            raise AtlasError(f"the body '{body}' is not loose: give it a <freejoint/>")
        joint = self.data.joint(thing.jntadr[0])
        turn = joint.qpos[3:] if orientation is None else _vector(orientation, 4, "an orientation")
        if not (length := np.linalg.norm(turn)):
            raise AtlasError("an orientation is a quaternion, wxyz, and cannot be all zeros")
        joint.qpos, joint.qvel = np.r_[_vector(position, 3, "a position"), turn / length], 0
        mujoco.mj_step1(model, self.data)

    def _end_pushes(self) -> None:
        if not self._pushes:
            return
        self.data.xfrc_applied[[push.body for push in self._pushes], :3] = 0
        self._pushes = [push for push in self._pushes if push.ticks_left > 1]
        for push in self._pushes:
            push.ticks_left -= 1
            self.data.xfrc_applied[push.body, :3] += push.force_world

    def _id(self, body: str) -> int:
        if (index := mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, body)) < 0:
            names = [self.model.body(i).name for i in range(self.model.nbody)]
            raise AtlasError(unknown("body", body, filter(None, names)))
        return index


def _vector(values: Sequence[float], length: int, what: str) -> Floats:
    vector = np.asarray(values, dtype=float)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise AtlasError(f"{what} has {length} finite numbers")
    return vector

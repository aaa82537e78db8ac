"""`robot.sim`: what a test may read of a simulated world, and do to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np
from transforms3d.quaternions import quat2mat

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
    bodies: list[int]
    force_world: Floats  # on each
    ticks_left: int


class Simulation:
    """Ground truth, pushes and placing in a lockstep run. No method lets time pass.

    Vectors are in the world's frame. A body is a link of the robot, or a body of the scene. The
    name of a deformable serves as one too.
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
            self._check(body)
        return self._run.truth.frame_pose(body)

    def vertices(self, deformable: str) -> Floats:
        """The positions (m) of the vertices of a rope, a cloth or a soft solid, a row each."""
        if deformable not in (known := self._run.truth.deformables):
            raise AtlasError(unknown("flex", deformable, known))
        return self._run.truth.vertices(deformable)

    def velocity(self, body: str) -> tuple[Floats, Floats]:
        """The linear velocity (m/s) of a body's origin, and its angular velocity (rad/s)."""
        self._check(body)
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
        if body is not None:
            self._check(body)
        pushed = self._run.perturbations.bodies_of(body)
        force = _vector(impulse, 3, "an impulse") / (ticks * period * len(pushed))
        push = _Push(pushed, force, ticks)
        self.data.xfrc_applied[pushed, :3] += push.force_world
        self._pushes.append(push)

    def place(
        self, body: str, position: Sequence[float], orientation: Sequence[float] | None = None
    ) -> None:
        """Moves a loose thing, and leaves it at rest. It turns only if given a wxyz orientation."""
        self._check(body)
        place = _vector(position, 3, "a position")
        turn = None if orientation is None else _unit_quaternion(orientation)
        if body in self._run.truth.deformables:
            self._place_deformable(body, place, turn)
        else:
            self._place_body(body, place, turn)
        mujoco.mj_step1(self.model, self.data)

    def _place_deformable(self, name: str, position: Floats, turn: Floats | None) -> None:
        """With an orientation, it also gets back the shape that the scene's file gives it."""
        thing = self._run.truth.deformables[name]
        if not thing.is_loose or thing.pin is not None:
            raise AtlasError(f"the flex '{name}' is not loose: it is pinned")
        points = self.data.xpos[thing.bodies] - self._run.truth.position(name)
        if turn is not None:
            points = (thing.rest_points - thing.rest_shape.mean(axis=0)) @ quat2mat(turn).T
        thing.lay_out(self.data, position + points)

    def _place_body(self, body: str, position: Floats, turn: Floats | None) -> None:
        model, thing = self.model, self.model.body(body)
        if body in self._run.robot.urdf.links:
            raise AtlasError(f"'{body}' is part of the robot, which moves only by physics")
        if not thing.jntnum[0] or model.jnt_type[thing.jntadr[0]] != mujoco.mjtJoint.mjJNT_FREE:
            raise AtlasError(f"the body '{body}' is not loose: give it a <freejoint/>")
        joint = self.data.joint(thing.jntadr[0])
        joint.qpos, joint.qvel = np.r_[position, joint.qpos[3:] if turn is None else turn], 0

    def _end_pushes(self) -> None:
        if not self._pushes:
            return
        self.data.xfrc_applied[[body for push in self._pushes for body in push.bodies], :3] = 0
        self._pushes = [push for push in self._pushes if push.ticks_left > 1]
        for push in self._pushes:
            push.ticks_left -= 1
            self.data.xfrc_applied[push.bodies, :3] += push.force_world

    def _check(self, body: str) -> None:
        deformables = self._run.truth.deformables
        if mujoco.mj_name2id(self.model, mujoco.mjtObj.mjOBJ_BODY, body) < 0:
            if body in deformables:
                return
            names = [self.model.body(i).name for i in range(self.model.nbody)]
            raise AtlasError(unknown("body", body, filter(None, [*deformables, *names])))


def _unit_quaternion(values: Sequence[float]) -> Floats:
    if not (length := np.linalg.norm(turn := _vector(values, 4, "an orientation"))):
        raise AtlasError("an orientation is a quaternion, wxyz, and cannot be all zeros")
    return turn / length


def _vector(values: Sequence[float], length: int, what: str) -> Floats:
    vector = np.asarray(values, dtype=float)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise AtlasError(f"{what} has {length} finite numbers")
    return vector

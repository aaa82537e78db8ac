"""Finds the limbs of a model that has no robot file yet, by geometry and not by name."""

from itertools import product
from pathlib import Path
from typing import Any

import mujoco
import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError
from atlas_core.robot.constraints import actuated_joints
from atlas_core.robot.linkage import Linkage
from atlas_core.robot.specs import read_mjcf, read_urdf
from atlas_core.robot.urdf import Urdf

LEVEL = 0.1  # of the height: limbs that end this near to the lowest one stand on the floor too
OFF_CENTRE = 0.04  # of the height, beyond which a limb is a left or a right one
HEAVY = 0.15  # of the mass: a joint on the centre line that carries more is no neck
CORNERS = np.array(list(product([-1, 1], repeat=3)))


class Morphology:
    """A model's legs, feet, wheels, arms and hands, and the shapes of its links.

    The base is upright, and the joints are in the pose that was last given to `place`.
    """

    def __init__(self, path: Path, arguments: dict[str, str], *, fixed: bool) -> None:
        self.urdf = urdf = Urdf(path, arguments)
        try:
            spec, self.missing_meshes = (
                read_mjcf(path) if urdf.from_mjcf else read_urdf(urdf.text, path)
            )
            self.model = model = spec.compile()
        except ValueError as error:
            raise AtlasError(f"{path}: MuJoCo cannot read it: {error}") from None
        self.data = mujoco.MjData(model)
        self.joints = list(urdf.joints)
        self.ids = np.array([model.joint(name).id for name in self.joints])
        actuated = {model.joint(joint).name for joint in actuated_joints(model)}
        self.idle = [j for j in self.joints if model.nu and j not in actuated | urdf.passive]
        # A model that lacks an actuator for most joints is unfinished, and says nothing of them.
        self.guessed_passive = self.idle if len(self.idle) <= len(actuated) else []
        urdf.passive.update(self.guessed_passive)
        self._linkage = Linkage(urdf, path)
        self.lower, self.upper = self._linkage.ranges()
        self.zero = model.qpos0[model.jnt_qposadr[self.ids]]  # the pose in which it is drawn
        self._base = model.body(urdf.base).id
        self._above = {link: urdf.joints_above(link) for link in urdf.links if spec.body(link)}
        self.mass = float(sum(model.body(link).mass[0] for link in self._above))
        self.place(np.clip(self.zero, self.lower, self.upper))
        self.height = float(np.ptp(np.vstack([self.outline(link) for link in self._above])[:, 2]))

        inner = {joint for joints in self._above.values() for joint in joints[1:]}
        self._tips = [joint for joint in self.joints if joint not in inner]  # each ends a limb
        is_anchored = fixed or self._base == 0  # a URDF's link named "world"
        self.feet = [] if is_anchored else self._find_feet()
        in_legs = {joint for foot in self.feet for joint in urdf.joints_moving(foot)}
        in_legs.update(*(loop for loop in urdf.loops if in_legs.intersection(loop)))
        self.legs = [joint for joint in self.joints if joint in in_legs]
        ends = in_legs.intersection(self._tips) - urdf.passive
        self.wheels = [j for j in self.joints if j in ends and np.isinf(urdf.joints[j].upper)]

    def place(self, pose: Floats) -> None:
        """Put the joints at these positions, or where their linkage does, and update the links."""
        self.pose = self._linkage.closed(pose)
        self.data.qpos[self.model.jnt_qposadr[self.ids]] = self.pose
        mujoco.mj_kinematics(self.model, self.data)
        mujoco.mj_comPos(self.model, self.data)

    @property
    def centre(self) -> Floats:
        """The centre of mass."""
        links = [self.model.body(link).id for link in self._above]
        return np.average(self.data.xipos[links], axis=0, weights=self.model.body_mass[links])

    def link_of(self, joint: str) -> Any:
        """Return MuJoCo's view of the link that a joint moves."""
        return self.model.body(self.model.joint(joint).bodyid[0])

    def chain(self, joint: str) -> list[str]:
        """Return a joint and those between it and the base."""
        return self.urdf.joints_above(self.link_of(joint).name)

    def colliders(self, link: str) -> list[int]:
        """Return the ids of a link's geoms that collide."""
        model = self.model
        collides = (model.geom_contype | model.geom_conaffinity) > 0
        collides[[*model.pair_geom1, *model.pair_geom2]] = True
        return np.flatnonzero(collides & (model.geom_bodyid == model.body(link).id)).tolist()

    def primitives(self, link: str) -> list[int]:
        """Return a link's colliders that are not meshes."""
        mesh = mujoco.mjtGeom.mjGEOM_MESH
        return [geom for geom in self.colliders(link) if self.model.geom_type[geom] != mesh]

    def outline(self, link: str) -> Floats:
        """Points around a link: of its collision shapes, or of the box that has its inertia."""
        if geoms := self.primitives(link) or self.colliders(link):
            return np.vstack([self._outline_of(geom) for geom in geoms])
        body, placed = self.model.body(link), self.data.body(link)
        axes = placed.ximat.reshape(3, 3)
        moments = axes**2 @ body.inertia / max(body.mass[0], 1e-9)  # about the world's axes
        return placed.xipos + CORNERS * np.sqrt(np.maximum(1.5 * (moments.sum() - 2 * moments), 0))

    def groups(self) -> dict[str, list[str]]:
        """Sort the joints into legs, arms, waist and neck."""
        groups = {"legs": self.legs} if self.legs else {}
        sides = {joint: self._side(joint) for joint in self.joints if joint not in self.legs}
        for loop in self.urdf.loops:  # the motors of a waist may sit to either side
            if not all(sides.get(joint, "ball") for joint in loop):
                sides |= dict.fromkeys(sides.keys() & loop, "")
        for joint in sorted(sides, key=lambda joint: len(self._below(joint))):
            if sides[joint]:  # a hand belongs to its arm, even where it reaches across
                sides |= dict.fromkeys(self._below(joint), sides[joint])
        if not self.legs and not {"left", "right"} <= set(sides.values()):
            return {"arm": self.joints}
        for joint, side in sides.items():
            mates = [j for loop in self.urdf.loops if joint in loop for j in loop if j in sides]
            carried = max(self.link_of(mate).subtreemass[0] for mate in [joint, *mates])
            bears_arms = any(sides.get(other) for other in self._below(joint))
            central = "waist" if bears_arms or carried > HEAVY * self.mass else "neck"
            groups.setdefault(f"{side}_arm" if side else central, []).append(joint)
        return groups

    def hands(self) -> list[str]:
        """Return for each arm the last link that all of its fingers hang from."""
        hands = []
        for name, joints in self.groups().items():
            tips = {tip for tip in self._tips if tip in joints}
            trunk = [joint for joint in joints if tips <= self._below(joint)]
            if name.endswith("arm") and trunk:
                wrist = min(trunk, key=lambda joint: len(self._below(joint)))
                hands.append(self.link_of(wrist).name)
        return [hand for hand in hands if hand]

    def _below(self, joint: str) -> set[str]:
        """Return a joint and all those that it carries."""
        chains = [chain for chain in self._above.values() if joint in chain]
        return {other for chain in chains for other in chain[: chain.index(joint) + 1]}

    def _side(self, joint: str) -> str:
        carried = self.data.subtree_com[self.link_of(joint).id]
        offset = (carried - self.data.xpos[self._base])[1] / self.height
        return "" if abs(offset) < OFF_CENTRE else "left" if offset > 0 else "right"

    def _find_feet(self) -> list[str]:
        ends = {}
        for tip in self._tips:
            links = [link for link, joints in self._above.items() if joints[:1] == [tip]]
            heaviest = max(links, key=lambda link: self.model.body(link).mass[0])
            links = [link for link in links if self.primitives(link)] or [heaviest]
            ends[tip] = min((self.outline(link)[:, 2].min(), link) for link in links)
        for loop in self.urdf.loops:  # its cranks and rods are no limbs of their own
            tips = sorted(
                ends.keys() & loop, key=lambda t: (not self.colliders(ends[t][1]), ends[t])
            )
            ends = {tip: end for tip, end in ends.items() if tip not in tips[1:]}
        highest = min(min(ends.values())[0], self.centre[2] - 2 * LEVEL * self.height)
        feet = [link for bottom, link in ends.values() if bottom < highest + LEVEL * self.height]
        return feet if len(feet) > 1 else []

    def _outline_of(self, geom: int) -> Floats:
        model = self.model
        axes, position = self.data.geom_xmat[geom].reshape(3, 3), self.data.geom_xpos[geom]
        centre, half_size = model.geom_aabb[geom].reshape(2, 3)
        points = centre + CORNERS * half_size
        if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_MESH:
            mesh = model.geom_dataid[geom]
            points = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        return position + points @ axes.T

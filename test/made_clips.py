"""BVH clips of our own in other exporters' conventions, and a judge of a motion's feet."""
# ruff: noqa: E501

from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pinocchio as pin
from transforms3d.euler import euler2mat, mat2euler

from atlas_core.robot import Robot
from atlas_learn.motion import load_reference
from atlas_learn.motion.kinematic_model import KinematicModel

# A step to the side with an arm raised, and a jump ahead.
ROUTINE = """
version: 1
angles: degrees
keys:
  - {time: 0, pose: home, joints: {"*_elbow": -40}}
  - {time: 0.4, planted: ["*_foot"], base: {y: -0.08}}
  - {time: 0.65, planted: [right_foot], joints: {left_hip_pitch: -35, left_knee: 70, left_shoulder_roll: 60}}
  - {time: 0.9, planted: ["*_foot"], pose: home, joints: {left_hip_roll: 8, right_hip_roll: -8, "*_elbow": -60}}
  - {time: 1.4, balanced: true, joints: {"*_hip_pitch": -55, "*_knee": 75, "*_ankle_pitch": -30}}
  - {time: 1.64, base: {pitch: 5}, joints: {"*_hip_pitch": -20, "*_knee": 32, "*_shoulder_pitch": -40}}
  - {time: 1.88, planted: []}
  - {time: 2.12, planted: ["*_foot"], base: {x: 0.3, pitch: 0}, balanced: false}
  - {time: 2.5, pose: home, balanced: true}
"""

# Each joint's parent, and the link of the biped that it moves with.
TRUNK = {"hips": (None, "pelvis"), "spine": ("hips", "torso"), "head": ("spine", "head")}
LIMBS = {
    "hip": ("hips", "thigh"),
    "knee": ("hip", "shin"),
    "ankle": ("knee", "foot"),
    "toe": ("ankle", "foot"),
    "collar": ("spine", None),
    "shoulder": ("collar", "upper_arm"),
    "elbow": ("shoulder", "forearm"),
    "wrist": ("elbow", "palm"),
}
NAMINGS = {  # in the order of TRUNK and LIMBS; {S} is Left, {s} left, {L} L and {l} l
    "mixamo": "Hips,Spine,Head,{S}UpLeg,{S}Leg,{S}Foot,{S}ToeBase,{S}Shoulder,{S}Arm,{S}ForeArm,{S}Hand",
    "cmu": "root,thorax,head,{l}femur,{l}tibia,{l}foot,{l}toes,{l}clavicle,{l}humerus,{l}radius,{l}wrist",
    "3ds max": "Bip01,Bip01 Spine,Bip01 Head,"
    + ",".join("Bip01 {L} " + part for part in ["Thigh", "Calf", "Foot", "Toe0", "Clavicle", "UpperArm", "Forearm", "Hand"]),
    "xsens": "Hips,Chest,Head,{S}Hip,{S}Knee,{S}Ankle,{S}Toe,{S}Collar,{S}Shoulder,{S}Elbow,{S}Wrist",
    "smpl": "pelvis,spine1,head,{s}_hip,{s}_knee,{s}_ankle,{s}_foot,{s}_collar,{s}_shoulder,{s}_elbow,{s}_wrist",
    "unreal": "pelvis,spine_01,head,thigh_{l},calf_{l},foot_{l},ball_{l},clavicle_{l},upperarm_{l},lowerarm_{l},hand_{l}",
    "blender": "hips,spine,head,thigh.{L},shin.{L},foot.{L},toe.{L},shoulder.{L},upper_arm.{L},forearm.{L},hand.{L}",
    "nameless": "a,b,c," + ",".join(f"n{{n}}{i}" for i in range(8)),
}  # fmt: skip
UP_AXES = {
    "z": np.eye(3),
    "y": np.eye(3)[[1, 2, 0]],
    "-y": np.eye(3)[[1, 2, 0]] * [[1], [-1], [-1]],
}


@cache
def routine():
    with TemporaryDirectory() as folder:
        (Path(folder) / "routine.yaml").write_text(ROUTINE)
        return load_reference(Path(folder) / "routine.yaml", Robot("biped"))


@cache
def _body():
    """By (side, joint): its parent, and its position and rotation in each frame of the routine."""
    kinematics = KinematicModel(Robot("biped"))
    configurations = kinematics.configurations(routine())
    body = {}
    for side, part in [*product([""], TRUNK), *product(["left", "right"], LIMBS)]:
        parent, link = (TRUNK | LIMBS)[part]
        link = "torso" if link is None else f"{side}_{link}".lstrip("_")
        at, turn = (
            poses[:, 0] for poses in kinematics.body_poses(configurations, [kinematics.body(link)])
        )
        within = {"toe": [0.14, 0, -0.05], "collar": [0, 0.05 if side == "left" else -0.05, 0.4]}
        parent = parent and ("" if parent in TRUNK else side, parent)
        body[side, part] = parent, at + turn @ within.get(part, [0, 0, 0]), turn
    at, turn = body["", "spine"][1:]
    body["", "head"] = ("", "spine"), at + turn @ [0, 0, 0.6], body["", "head"][2]
    return body


@dataclass
class Export:
    naming: str = "mixamo"
    prefix: str = ""
    unit: float = 0.01
    up: str = "y"
    order: str = "ZXY"
    frame_time: float = 0.02
    own_axes: bool = False  # each joint's are random, so that there is no rest pose
    six_channels: bool = False
    rest_frame: bool = False
    frames: slice = field(default_factory=lambda: slice(None))
    moved: object = 0.0  # m added to the root in each frame

    def write(self, path):
        body, random = _body(), np.random.default_rng(1)
        world = UP_AXES[self.up]
        axes = {
            key: euler2mat(*random.uniform(-3, 3, 3)) if self.own_axes else world.T for key in body
        }
        lines, columns = ["HIERARCHY"], []

        def add(key, indent):
            parent, at, turn = body[key]
            turn = turn @ axes[key]
            if parent:
                above = (body[parent][2] @ axes[parent]).swapaxes(1, 2)
                at, turn = np.einsum("tij,tj->ti", above, at - body[parent][1]), above @ turn
            else:
                at, turn = (at + self.moved) @ world.T, world @ turn
            channels = [f"{axis}rotation" for axis in self.order]
            if self.six_channels or not parent:
                channels = [f"{axis}position" for axis in "XYZ"] + channels
                columns.append(at / self.unit)
            columns.append(np.degrees([mat2euler(each, "r" + self.order.lower()) for each in turn]))
            offset = " ".join(f"{x:.6f}" for x in at[0] / self.unit * bool(parent))
            lines.append(f"{indent}{'JOINT' if parent else 'ROOT'} {self.name(*key)}\n{indent}{{")
            lines.append(f"{indent}  OFFSET {offset}")
            lines.append(f"{indent}  CHANNELS {len(channels)} {' '.join(channels)}")
            children = [child for child in body if body[child][0] == key]
            for child in children:
                add(child, indent + "  ")
            if not children:
                lines.append(f"{indent}  End Site\n{indent}  {{ OFFSET 0 0 0 }}")
            lines.append(f"{indent}}}")

        add(("", "hips"), "")
        rows = np.hstack(columns)[self.frames]
        rows = np.vstack([0 * rows[:1]] * self.rest_frame + [rows])
        lines += ["MOTION", f"Frames: {len(rows)}", f"Frame Time: {self.frame_time}"]
        lines += [" ".join(f"{x:.5f}" for x in row) for row in rows]
        path.write_text("\n".join(lines) + "\n")
        return path

    def name(self, side, part):
        pattern = NAMINGS[self.naming].split(",")[[*TRUNK, *LIMBS].index(part)]
        words = {"S": side.title(), "s": side, "L": side[:1].upper(), "l": side[:1], "n": len(side)}
        return self.prefix + pattern.format(**words)


def foot_faults(motion, robot):
    """In metres: the deepest sink, the highest hover of a foot that is said to be down, and the
    furthest that a point of a sole moves while it stays within 3 mm of the floor. By pinocchio."""
    model = pin.buildModelFromXML(robot.urdf.text, pin.JointModelFreeFlyer())
    data, poses = model.createData(), []
    columns = [model.joints[model.getJointId(name)].idx_v for name in motion.joints]
    for position, (w, *xyz), angles in zip(
        motion.base_position, motion.base_orientation, motion.joint_position, strict=True
    ):
        turned = np.zeros(model.nv)
        turned[columns] = angles
        q = pin.integrate(model, pin.neutral(model), turned)
        q[:7] = [*position, *xyz, w]
        pin.framesForwardKinematics(model, data, q)
        poses.append([data.oMf[model.getFrameId(foot)].homogeneous for foot in robot.file.feet])
    sink = hover = skate = 0.0
    for foot, pose in zip(robot.file.feet, np.swapaxes(poses, 0, 1), strict=True):
        spheres = robot.urdf.contact_spheres(foot)
        points = (pose[:, None, :3, :3] @ spheres[:, :3, None])[..., 0] + pose[:, None, :3, 3]
        heights = points[..., 2] - spheres[:, 3]
        sink = max(sink, -heights.min())
        hover = max(hover, heights.min(1)[motion.contacts[foot]].max())
        slid = np.zeros(len(spheres))
        for i in range(1, motion.frames):
            step = np.linalg.norm(points[i, :, :2] - points[i - 1, :, :2], axis=1)
            slid = (slid + step) * (heights[i - 1 : i + 1].max(0) < 0.003)
            skate = max(skate, slid.max())
    return sink, hover, skate

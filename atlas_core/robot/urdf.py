"""A robot's model as URDF, whatever format it came in, and the facts the stack reads from it."""

import math
import xml.etree.ElementTree as ET
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path
from xml.parsers.expat import ExpatError

import numpy as np
import xacro
from transforms3d.euler import euler2mat
from xacro import substitution_args

from atlas_core.arrays import Floats, as_text
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import read_bytes
from atlas_core.robot.file import FixedFrame, Sole
from atlas_core.robot.lines import where
from atlas_core.robot.packages import find_package

MAX_MODEL_BYTES = 16 * 1024 * 1024
ENDLESS = 1000.0  # rad; a range beyond this is how some makers write that a joint has no end stops
FIGURES = {  # how many numbers each attribute of these elements has
    ("joint", "origin"): {"xyz": 3, "rpy": 3},
    ("link", "collision/origin"): {"xyz": 3, "rpy": 3},
    ("link", "inertial/origin"): {"xyz": 3, "rpy": 3},
    ("link", "inertial/mass"): {"value": 1},
    ("link", "inertial/inertia"): dict.fromkeys(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), 1),
}


@dataclass(frozen=True)
class ModelJoint:
    """A joint as the model has it. Zero stands for a figure that the model leaves out."""

    lower: float
    upper: float
    peak_torque: float
    no_load_speed: float
    armature: float
    friction: float
    damping: float
    stiffness: float  # of a spring in it


@dataclass(frozen=True)
class Mimic:
    """A joint's position as `multiplier` * that of `leader` + `offset`. The leader mimics none."""

    leader: str
    multiplier: float
    offset: float


@dataclass(frozen=True)
class Solid:
    """A collision shape, placed in its link's frame."""

    name: str
    kind: str  # box, sphere or cylinder
    half_size: Floats  # m, of the box around it
    position: Floats
    rotation: Floats


class Urdf:
    """A URDF, xacro or MJCF model, held as URDF, with its joints, links and collision shapes."""

    def __init__(self, path: Path, arguments: dict[str, str], imu_frame: str = "") -> None:
        try:
            root = ET.fromstring(read_bytes(path, MAX_MODEL_BYTES))
            self.from_mjcf = root.tag == "mujoco"
            if self.from_mjcf:
                from atlas_core.robot.mjcf import mjcf_as_urdf  # a URDF needs no MuJoCo

                root = mjcf_as_urdf(path, imu_frame)
            elif path.suffix.lower() == ".xacro":
                root = _expand_xacro(path, arguments)
            _normalise(root)
            _check_figures(root, path)
            self.joints = {
                joint.attrib["name"]: _read_joint(joint, path)
                for joint in root.findall("joint")
                if joint.get("type") != "fixed"
            }
            self.mimics = _read_mimics(root, self.joints)
            self._links = {link.attrib["name"]: link for link in root.findall("link")}
        except (ET.ParseError, xacro.XacroException, ValueError, KeyError) as error:
            raise AtlasError(f"{path}: not a usable URDF, xacro or MJCF model: {error}") from None
        children = {child.get("link") for child in root.findall("joint/child")}
        bases = [name for name in self._links if name not in children]
        if len(bases) != 1 or not self.joints:
            raise AtlasError(f"{path}: a model needs exactly one root link, and a moving joint")
        self.name, self.base = root.get("name", ""), bases[0]
        self._joint_above = {_link_of(joint, "child"): joint for joint in root.findall("joint")}
        # The joints of each closed loop. Its ball joints are not among `joints`.
        self.loops = [[j.attrib["name"] for j in loop] for loop in root.findall("loop")]
        marked = {joint.attrib["name"] for joint in root.findall("joint[passive]")}
        self.passive = marked | self.mimics.keys()  # the joints that the model gives no drive
        self.locked: set[str] = set()
        self._root = root
        self.text = ET.tostring(root, encoding="unicode")

    def lock(self, names: Collection[str]) -> None:
        """Make these joints fixed ones, at zero, and with them the joints that mimic them."""
        elements = {joint.get("name"): joint for joint in self._root.findall("joint")}
        followers = [name for name, mimic in self.mimics.items() if mimic.leader in names]
        for name in dict.fromkeys([*names, *followers]):
            if self.joints.pop(name, None) is None:
                raise AtlasError(f"locked_joints: {unknown('joint', name, self.joints)}")
            elements[name].set("type", "fixed")
            elements[name][:] = [part for part in elements[name] if part.tag != "mimic"]
            self.mimics.pop(name, None)
            self.passive.discard(name)
            self.locked.add(name)
            self.text = ET.tostring(self._root, encoding="unicode")

    def add_frames(self, frames: Mapping[str, FixedFrame]) -> None:
        for name, frame in frames.items():
            if frame.link not in self._links:
                raise AtlasError(f"frames: {unknown('link', frame.link, self._links)}")
            if name in self._links:
                raise AtlasError(f"frames: the model already has a link named '{name}'")
            self._links[name] = ET.SubElement(self._root, "link", name=name)
            joint = ET.SubElement(self._root, "joint", name=f"{name}_mount", type="fixed")
            ET.SubElement(joint, "parent", link=frame.link)
            ET.SubElement(joint, "child", link=name)
            ET.SubElement(joint, "origin", xyz=as_text(frame.position), rpy=as_text(frame.rpy))
            self._joint_above[name] = joint
            self.text = ET.tostring(self._root, encoding="unicode")

    def add_soles(self, soles: Mapping[str, Sole]) -> None:
        for link, sole in soles.items():
            if link not in self._links:
                raise AtlasError(f"soles: {unknown('link', link, self._links)}")
            collision = ET.SubElement(self._links[link], "collision")
            ET.SubElement(collision, "origin", xyz=as_text(sole.position), rpy=as_text(sole.rpy))
            geometry = ET.SubElement(collision, "geometry")
            if isinstance(sole.size, tuple):
                ET.SubElement(geometry, "box", size=as_text(sole.size))
            else:
                ET.SubElement(geometry, "sphere", radius=str(sole.size / 2))
            self.text = ET.tostring(self._root, encoding="unicode")

    def locked_but(self, joints: Collection[str]) -> str:
        """The text, with all other joints fixed at zero, and nothing that only shows its looks."""
        return _locked_but(self.text, frozenset(joints))

    @property
    def links(self) -> list[str]:
        return list(self._links)

    def joints_above(self, link: str) -> list[str]:
        """The moving joints between a link and the base."""
        names = [joint.attrib["name"] for joint in self._chain(link)]
        return [name for name in names if name in self.joints]

    def joints_moving(self, link: str) -> set[str]:
        """The joints above a link, and those that move them through a loop or as their leader."""
        joints = set(self.joints_above(link))
        joints |= {self.mimics[name].leader for name in joints & self.mimics.keys()}
        for loop in self.loops * len(self.loops):  # one loop may lead to another
            joints.update(loop if joints & self.passive & set(loop) else ())
        return joints & self.joints.keys()

    def links_above(self, link: str) -> list[str]:
        return [_link_of(joint, "parent") for joint in self._chain(link)]

    def placement(self, link: str) -> tuple[Floats, Floats]:
        """Position and rotation matrix of a link in the base frame, with every joint at zero."""
        position, rotation = np.zeros(3), np.eye(3)
        for joint in self._chain(link):
            offset, turn = _origin(joint)
            position, rotation = offset + turn @ position, turn @ rotation
        return position, rotation

    def _chain(self, link: str) -> Iterator[ET.Element]:
        for _ in self._links:  # bounded, in case the links form a ring
            if link == self.base or link not in self._joint_above:
                return
            yield self._joint_above[link]
            link = _link_of(self._joint_above[link], "parent")

    def contact_spheres(self, link: str) -> Floats:
        """Rows of (x, y, z, radius) in the link's frame, of which one is lowest on a flat floor."""
        spheres = []
        for collision in self._links[link].findall("collision"):
            offset, rotation = _origin(collision)
            for shape in collision.findall("geometry/*"):
                points, radius = _hull(shape)
                spheres += [[*(offset + rotation @ point), radius] for point in points]
        return np.array(spheres or [[0.0, 0.0, 0.0, 0.0]])

    def solids(self, link: str) -> list[Solid]:
        """A link's collision shapes. The uniform box with its inertia stands in for meshes."""
        element, solids = self._links[link], []
        for collision in element.findall("collision"):
            for shape in collision.findall("geometry/*"):
                if shape.tag != "mesh":
                    name = collision.get("name", "")
                    solids.append(Solid(name, shape.tag, _half_size(shape), *_origin(collision)))
        inertial = element.find("inertial")
        if element.find("collision/geometry/mesh") is not None and inertial is not None:
            solids += _inertia_box(inertial)
        return solids


@lru_cache(maxsize=16)  # each node asks for the same few, several times
def _locked_but(text: str, joints: frozenset[str]) -> str:
    root = ET.fromstring(text)
    for parent in (root, *root.findall("link")):
        parent[:] = [part for part in parent if part.tag not in ("visual", "material")]
    for joint in root.findall("joint"):
        if joint.get("name") not in joints:
            joint.set("type", "fixed")
    return ET.tostring(root, encoding="unicode")


def _expand_xacro(path: Path, arguments: dict[str, str]) -> ET.Element:
    """xacro's own $(find) knows only installed packages, and it offers no hook."""
    theirs = substitution_args._eval_find
    substitution_args._eval_find = lambda name: str(find_package(name, path))
    try:
        return ET.fromstring(xacro.process_file(str(path), mappings=dict(arguments)).toxml())
    except xacro.XacroException as error:
        if isinstance(error.exc, substitution_args.ArgException):
            raise AtlasError(
                f"{path}: needs the argument '{error.exc}': "
                "give it under 'model_arguments', or with --arg to `atlas robot init`"
            ) from None
        raise (error.exc if isinstance(error.exc, AtlasError) else error) from None
    except ExpatError as error:
        raise ValueError(f"in a file that it includes: {error}") from None
    finally:
        substitution_args._eval_find = theirs


def _normalise(root: ET.Element) -> None:
    """Restate what makers write in several ways: visuals' names, a free base, an endless joint."""
    for index, material in enumerate(root.findall("link/visual/material")):
        if not material.get("name"):  # which urdfdom prints errors for
            material.set("name", f"unnamed_{index}")
    names = Counter(shape.get("name") for shape in root.findall("link/*"))
    for visual in root.findall("link/visual"):
        if names[visual.get("name")] > 1:  # exporters repeat them, which MuJoCo refuses
            visual.attrib.pop("name", None)
    for joint in root.findall("joint"):
        if joint.get("type") == "floating":
            anchor = _link_of(joint, "parent")
            if all(_link_of(other, "child") != anchor for other in root.findall("joint")):
                root.remove(joint)
                root[:] = [
                    part for part in root if (part.tag, part.get("name")) != ("link", anchor)
                ]
        limit = joint.find("limit")
        if joint.get("type") == "revolute" and limit is not None:
            lower, upper = float(limit.get("lower", "-inf")), float(limit.get("upper", "inf"))
            if lower < -ENDLESS and upper > ENDLESS:
                joint.set("type", "continuous")
                limit.attrib = {k: v for k, v in limit.items() if k not in ("lower", "upper")}


def _check_figures(root: ET.Element, path: Path) -> None:
    """Refuse malformed numbers, which urdfdom would only print and skip. A visual's may stay."""
    for (tag, child), counts in FIGURES.items():
        for part in root.findall(tag):
            for element, key in product(part.findall(child), counts):
                try:
                    _numbers(element, key, "0 " * counts[key]).reshape(counts[key])
                except ValueError:
                    index = list(part.iter(element.tag)).index(element)
                    place = where(path, (tag, part.get("name", ""), element.tag), index)
                    what = "a number" if counts[key] == 1 else "three numbers"
                    raise ValueError(f"{place}: {key} is not {what}") from None


def _half_size(shape: ET.Element) -> Floats:
    if shape.tag == "box":
        return _numbers(shape, "size") / 2
    radius, length = _numbers(shape, "radius")[0], _numbers(shape, "length")[0]
    return np.array([radius, radius, length / 2 or radius])


def _inertia_box(inertial: ET.Element) -> list[Solid]:
    mass, inertia = _numbers(inertial.find("mass"), "value")[0], inertial.find("inertia")
    if mass <= 0:
        return []
    tensor = [[_numbers(inertia, f"i{min(a, b)}{max(a, b)}")[0] for a in "xyz"] for b in "xyz"]
    moments, axes = np.linalg.eigh(tensor)
    half_size = np.sqrt(np.maximum(1.5 * (moments.sum() - 2 * moments) / mass, 1e-6))
    position, rotation = _origin(inertial)
    return [Solid("", "box", half_size, position, rotation @ axes * np.linalg.det(axes))]


def _link_of(joint: ET.Element, end: str) -> str:
    element = joint.find(end)
    return "" if element is None else element.get("link", "")


def _origin(element: ET.Element) -> tuple[Floats, Floats]:
    origin = element.find("origin")
    return _numbers(origin, "xyz", "0 0 0"), euler2mat(*_numbers(origin, "rpy", "0 0 0"))


def _hull(shape: ET.Element) -> tuple[Floats, float]:
    if shape.tag == "box":
        return np.array(list(product([-0.5, 0.5], repeat=3))) * _numbers(shape, "size"), 0.0
    if shape.tag == "mesh":
        return np.empty((0, 3)), 0.0
    radius, length = _numbers(shape, "radius")[0], _numbers(shape, "length")[0]
    if length < radius:  # a sphere or a wheel
        return np.zeros((1, 3)), radius
    return np.array([[0, 0, -length / 2], [0, 0, length / 2]]), radius


def _numbers(element: ET.Element | None, attribute: str, default: str = "0") -> Floats:
    text = default if element is None else element.get(attribute, default)
    return np.array([float(word) for word in text.split()])


def _read_mimics(root: ET.Element, moving: Collection[str]) -> dict[str, Mimic]:
    """Follow each chain of mimic joints to its leader, and restate the model in those terms."""
    tags = {}
    for joint in root.findall("joint"):
        for tag in joint.findall("mimic"):
            joint.remove(tag)
            if joint.get("name") in moving and tag.get("joint") in moving:
                tags[joint.attrib["name"]] = joint, tag
    mimics = {}
    for name, (joint, _) in tags.items():
        chain, multiplier, offset = [name], 1.0, 0.0
        while chain[-1] in tags:
            tag = tags[chain[-1]][1]
            offset += multiplier * float(tag.get("offset", 0))
            multiplier *= float(tag.get("multiplier", 1))
            if tag.attrib["joint"] in chain:
                raise ValueError(f"the joint '{name}' mimics itself, by way of {', '.join(chain)}")
            chain.append(tag.attrib["joint"])
        mimics[name] = Mimic(chain[-1], multiplier, offset)
        ET.SubElement(
            joint, "mimic", joint=chain[-1], multiplier=str(multiplier), offset=str(offset)
        )
    return mimics


def _read_joint(joint: ET.Element, path: Path) -> ModelJoint:
    kind, name = joint.get("type"), joint.attrib["name"]
    if kind not in ("revolute", "continuous", "prismatic"):
        raise ValueError(f"{where(path, ('joint', name, 'joint'))}: unsupported type '{kind}'")

    def figure(tag: str, attribute: str) -> float:
        element = joint.find(tag)
        try:
            return 0.0 if element is None else float(element.get(attribute, 0))
        except ValueError:
            raise ValueError(
                f"{where(path, ('joint', name, tag))}: {attribute} is no number"
            ) from None

    return ModelJoint(
        lower=-math.inf if kind == "continuous" else figure("limit", "lower"),
        upper=math.inf if kind == "continuous" else figure("limit", "upper"),
        peak_torque=figure("limit", "effort"),
        no_load_speed=figure("limit", "velocity"),
        armature=figure("dynamics", "armature"),
        friction=figure("dynamics", "friction"),
        damping=figure("dynamics", "damping"),
        stiffness=figure("dynamics", "stiffness"),
    )

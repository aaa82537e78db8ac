"""Recognises Unitree's humanoids by their joints, and knows the motor slot of each joint.

The slots are those of the `JointIndex` tables in unitree_sdk2. They differ from the order of a
model, which may have a hand or a head between two limbs.
"""

from dataclasses import dataclass

from atlas_core.errors import AtlasError, unknown
from atlas_core.robot import Robot
from atlas_core.robot.urdf import Urdf

SIDES = ("left", "right")
ARM = "shoulder_pitch shoulder_roll shoulder_yaw elbow wrist_roll wrist_pitch wrist_yaw"
OLDER_NAMES = {"torso": "waist_yaw", "elbow_pitch": "elbow", "elbow_roll": "wrist_roll"}


@dataclass(frozen=True)
class UnitreeRobot:
    """One robot's limbs, each from the base outwards, and its joints in the order of its slots."""

    name: str
    leg: str
    waists: tuple[str, ...]  # of its variants
    slots: str  # "-" is an empty one


def _both(limb: str, after: str = "") -> str:
    return " ".join(" ".join(f"{side}_{name}" for name in limb.split()) + after for side in SIDES)


G1_LEG = "hip_pitch hip_roll hip_yaw knee ankle_pitch ankle_roll"
H1_2_LEG = "hip_yaw hip_pitch hip_roll knee ankle_pitch ankle_roll"
H2_LEG = "hip_pitch hip_roll hip_yaw knee ankle_roll ankle_pitch"
WAIST, R1_WAIST, HEAD = (
    "waist_yaw waist_roll waist_pitch",
    "waist_roll waist_yaw",
    "head_pitch head_yaw",
)
R1_ARMS = _both(ARM.removesuffix(" wrist_pitch wrist_yaw"), " - -")
ROBOTS = [
    UnitreeRobot("G1", G1_LEG, (WAIST, "waist_yaw", ""), f"{_both(G1_LEG)} {WAIST} {_both(ARM)}"),
    UnitreeRobot("R1", G1_LEG, (R1_WAIST, ""), f"{_both(G1_LEG)} {R1_WAIST} - {R1_ARMS} {HEAD}"),
    UnitreeRobot("H2", H2_LEG, (WAIST, ""), f"{_both(H2_LEG)} {WAIST} {_both(ARM)} {HEAD}"),
    UnitreeRobot("H1-2", H1_2_LEG, ("waist_yaw", ""), f"{_both(H1_2_LEG)} waist_yaw {_both(ARM)}"),
    UnitreeRobot(
        "H1",
        "hip_yaw hip_roll hip_pitch knee ankle",
        ("waist_yaw", ""),
        "right_hip_roll right_hip_pitch right_knee left_hip_roll left_hip_pitch left_knee "
        "waist_yaw left_hip_yaw right_hip_yaw - left_ankle right_ankle "
        "right_shoulder_pitch right_shoulder_roll right_shoulder_yaw right_elbow "
        "left_shoulder_pitch left_shoulder_roll left_shoulder_yaw left_elbow",
    ),
]


@dataclass(frozen=True)
class Recognised:
    """A model that is one of Unitree's robots, in the model's own names."""

    name: str  # of each robot that fits, since a G1 and an R1 have the same legs
    motors: list[str | None]  # the joint in each slot
    legs: list[str]  # left and then right, from the hip down


def recognise(urdf: Urdf) -> Recognised | None:
    """Return the robot whose joints this model has, by their names and by how they are chained."""
    chains = [urdf.joints_above(link)[::-1] for link in urdf.links]
    found = [fit for robot in ROBOTS if (fit := _fit(robot, urdf, chains))]
    if not found:
        return None
    return Recognised(" or ".join(fit.name for fit in found), found[0].motors, found[0].legs)


def motor_slots(robot: Robot) -> tuple[list[str | None], str]:
    """Return the joint in each motor slot, and the name of the robot if it was recognised.

    The robot file's own list comes first. A robot that is neither listed nor known is refused.
    """
    if (listed := robot.file.drivers.get("unitree", {}).get("motors")) is not None:
        where = f"{robot.path}: drivers.unitree.motors"
        if not isinstance(listed, list):
            raise AtlasError(f"{where}: expected a list with a joint, or null, for each slot")
        for name in filter(None, listed):
            if name not in robot.joints:
                raise AtlasError(f"{where}: {unknown('joint', str(name), robot.joints)}")
            if listed.count(name) > 1:
                raise AtlasError(f"{where}: '{name}' is in more than one slot")
        return listed, ""
    if known := recognise(robot.urdf):
        return known.motors, known.name
    raise AtlasError(
        f"it knows its joints only by their motor slots, and {robot.path} has the joints of none "
        f"of Unitree's {', '.join(each.name for each in ROBOTS)}. List the joint in each slot "
        "there, with null for an empty one: `drivers: {unitree: {motors: [...]}}`"
    )


def _fit(robot: UnitreeRobot, urdf: Urdf, chains: list[list[str]]) -> Recognised | None:
    slots = robot.slots.split()
    # Only the H1's models, whose leg is unlike any other's, also come without the suffix.
    named = [joint for joint in urdf.joints if joint.endswith("_joint") or robot.name == "H1"]
    own = {joint: name for joint in named if (name := _plain(joint)) in slots}
    waists = [" ".join(own[j] for j in chain if "waist" in own.get(j, "")) for chain in chains]
    waist = max(waists, key=len)
    legs = [[f"{side}_{name}" for name in robot.leg.split()] for side in SIDES]
    arms = [[*waist.split(), *(f"{side}_{name}" for name in ARM.split())] for side in SIDES]
    limbs = [*legs, *arms, [*waist.split(), *HEAD.split()]]
    for chain in chains:
        names = [own[joint] for joint in chain if joint in own]
        extra = [joint for joint in chain[len(names) :] if joint not in urdf.passive]
        is_hand = any(name.endswith("elbow") for name in names)
        is_allowed = is_hand or all("head" in joint or "neck" in joint for joint in extra)
        if own.keys() & extra or not (is_allowed and any(names == x[: len(names)] for x in limbs)):
            return None
    joints = {name: joint for joint, name in own.items()}
    if waist not in robot.waists or not joints.keys() >= {*legs[0], *legs[1]}:
        return None
    motors = [joints.get(name) for name in slots]
    return Recognised(robot.name, motors, [joints[name] for leg in legs for name in leg])


def _plain(joint: str) -> str:
    name = joint.removesuffix("_joint")
    return next(
        (name.replace(old, new) for old, new in OLDER_NAMES.items() if name.endswith(old)), name
    )

"""Every topic and service of the stack. Names are relative to its namespace."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from atlas_core.msgs import codecs, map_codecs
from atlas_core.msgs.types import CameraInfo, Image, PointCloud

T = TypeVar("T")


@dataclass(frozen=True)
class Topic(Generic[T]):
    """A topic's name, type and quality of service."""

    name: str
    codec: codecs.Codec[T]
    depth: int = 1  # how many unread messages a reader keeps
    latched: bool = False
    reliable: bool = False  # a large message is lost with any one of its packets


# From the plant
JOINT_STATES = Topic("joint_states", codecs.JOINT_STATE)
IMU = Topic("imu", codecs.IMU)
TEMPERATURES = Topic("joint_temperatures", codecs.JOINT_VALUES)
BATTERY = Topic("battery", codecs.CHARGE)
TRUE_ODOMETRY = Topic("sim/odom", codecs.ODOMETRY)
CLOCK = Topic("/clock", codecs.CLOCK)
SCENE_STATE = Topic("sim/scene", codecs.SCENE)
INHERITED_FAULTS = Topic("faults/inherited", codecs.STATUS, latched=True)
FRAME_RATE = 30  # Hz, of the scene's state, of images, and of task-space commands


def camera(name: str, topic: str = "") -> Topic[Image]:
    """A camera's image topic. One of another driver is read as best effort, which matches any."""
    return Topic(topic or f"camera/{name}/image_raw", codecs.IMAGE, reliable=not topic)


def camera_info(name: str) -> Topic[CameraInfo]:
    """A simulated camera's `camera_info` topic."""
    return Topic(f"camera/{name}/camera_info", codecs.CAMERA_INFO)


def points(topic: str) -> Topic[PointCloud]:
    """A range sensor's topic. Several sensors may share one."""
    return Topic(topic, map_codecs.POINT_CLOUD, depth=8)


POINTS = points("points")

# From the mapper
MAP = Topic("map", map_codecs.OCCUPANCY_GRID, latched=True)
ELEVATION = Topic("map/elevation", map_codecs.ELEVATION, reliable=True)
LOADS = Topic("map/loads", map_codecs.LOADS, latched=True)
RADIUS = Topic("map/robot_radius", codecs.NUMBER, latched=True)

# From the controller
JOINT_COMMAND = Topic("joint_command", codecs.COMMAND, depth=8)
ODOMETRY = Topic("odom", codecs.ODOMETRY)
TRANSFORMS = Topic("/tf", codecs.TRANSFORM)
MODE = Topic("mode", codecs.TEXT, latched=True)
BEHAVIOR_CLOCK = Topic("behavior_clock", codecs.BEHAVIOR_CLOCK, latched=True)
IN_CONTROL = Topic("in_control", codecs.TEXT, latched=True)
BEHAVIOR_STATUS = Topic("behavior_status", codecs.STATUS, depth=16, latched=True)
BEHAVIORS = Topic("behaviors", codecs.STATUS, latched=True)
BEHAVIOR_RECORDS = Topic("behaviors/records", codecs.STATUS, latched=True)
ROBOT_DESCRIPTION = Topic("robot_description", codecs.TEXT, latched=True)
ROBOT_FILE = Topic("robot_file", codecs.TEXT, latched=True)
STACK_FILES = Topic("stack_files", codecs.TEXT, latched=True)
PLANT = Topic("plant", codecs.TEXT, latched=True)
HALTS = Topic("halts", codecs.NUMBER, latched=True)
LATCHED_FAULTS = Topic("faults/latched", codecs.STATUS, latched=True)
GRASP = Topic("grasp", codecs.JOINT_VALUES)
QP_PROBLEM = Topic("qp_problem", codecs.BYTES, latched=True)

# From the policy nodes
POLICY, STANDBY = "policy", "standby"
OFFERS = {source: Topic(f"offers/{source}", codecs.OFFER) for source in (POLICY, STANDBY)}
TAKEN_VELOCITY = {it: Topic(f"inputs/{it}/cmd_vel", codecs.TWIST, latched=True) for it in OFFERS}
TAKEN_HEIGHT = {it: Topic(f"inputs/{it}/cmd_height", codecs.NUMBER, latched=True) for it in OFFERS}
GAIT_START = Topic("gait_start", codecs.NUMBER, latched=True)
REFERENCE_STATUS = Topic("reference_status", codecs.STATUS)
PROMPT_STATUS = Topic("prompt_status", codecs.STATUS, depth=8, latched=True)
PROMPT_VERDICT = Topic("prompt_verdict", codecs.STATUS, depth=8)

# From the captain
VELOCITY_COMMAND = Topic("cmd_vel", codecs.TWIST)
STAMPED_VELOCITY_COMMAND = Topic("cmd_vel_stamped", codecs.STAMPED_TWIST)
VELOCITY_COMMANDS = {topic.name: topic for topic in (VELOCITY_COMMAND, STAMPED_VELOCITY_COMMAND)}
VELOCITY_TIMEOUT = 0.5  # s of silence on both after which the robot stands
HEIGHT_COMMAND = Topic("cmd_height", codecs.NUMBER)
REFERENCE = Topic("reference", codecs.REFERENCE, depth=8)
MAX_REFERENCE_FRAMES = 250  # in a message, which the policy node decodes between two steps
JOINT_TARGETS = Topic("targets/joints", codecs.JOINT_VALUES, depth=8)
HANDS, FEET, TORSO = ("left_hand", "right_hand"), ("left_foot", "right_foot"), "torso"
POSE_TARGETS = {part: Topic(f"targets/{part}", codecs.POSE) for part in (*HANDS, *FEET, TORSO)}
GRIP_FORCE = Topic("targets/grip_force", codecs.NUMBER)
SPEED_LIMIT = Topic("targets/speed_limit", codecs.NUMBER)
PROMPT, PROMPT_SPEED = Topic("prompt", codecs.TEXT), Topic("prompt_speed", codecs.NUMBER)
PROMPT_CHECK = Topic("prompt_check", codecs.TEXT)
HEAD, CHEST = "head", "chest"
TRACKERS = {name: Topic(f"trackers/{name}", codecs.POSE) for name in (HEAD, CHEST, *HANDS, *FEET)}
MISSION_STATUS = Topic("mission_status", codecs.STATUS, depth=8)
PLAN = Topic("plan", map_codecs.PATH)
HEARTBEAT = Topic("heartbeat", codecs.BEAT)

# From any node
FAULTS = Topic("faults", codecs.STATUS, depth=8)
DIAGNOSTICS = Topic("/diagnostics", codecs.STATUSES, depth=32)
DIAGNOSTICS_PERIOD = 0.5  # s

STOP, ESTOP, RESET, SIM_RESET = "stop", "estop", "reset", "sim/reset"
LINK_LOST = "link_lost"  # a stop on behalf of an operator who is gone
PUSHES = {way: f"sim/push/{way}" for way in ("forward", "left", "backward", "right")}
CALIBRATE, ENGAGE, RELEASE = "teleop/calibrate", "teleop/engage", "teleop/release"


def start_service(behavior: str) -> str:
    """The name of the service that starts a behavior."""
    return f"behaviors/{behavior}/start"


def ping_service(node: str) -> str:
    """The name of the service that a node makes once it has all its readers."""
    return f"{node}/ping"

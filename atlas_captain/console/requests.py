"""What a page may send. Lengths are metres, angles radians and quaternions wxyz."""

import math
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, TypeAdapter, ValidationError

from atlas_core.errors import AtlasError
from atlas_core.files import Record, Share

MAX_NAME = 64  # characters

Small: TypeAlias = Annotated[float, Field(ge=-10, le=10)]
Far: TypeAlias = Annotated[float, Field(ge=-1000, le=1000)]
Vector: TypeAlias = tuple[Small, Small, Small]
Numbers: TypeAlias = Annotated[list[float], Field(min_length=7, max_length=7)]  # xyz, wxyz
Name: TypeAlias = Annotated[str, Field(max_length=MAX_NAME)]
Text: TypeAlias = Annotated[str, Field(max_length=500)]
Hand: TypeAlias = Literal["left_hand", "right_hand"]


class Ack(Record):
    """The answer to each frame. Only while the dead-man is held does it have a velocity."""

    type: Literal["ack"]
    seen: float  # the frame's time
    velocity: Vector | None = None


class Watch(Record):
    """Says who is at the page, and whether it wants the cameras, the 3D scene and a joint."""

    type: Literal["watch"]
    name: Name = ""
    cameras: bool = False
    scene: bool = True
    joint: Text = ""


class Button(Record):
    """A request that has no arguments."""

    type: Literal["take", "release", "stop", "estop", "reset", "reset_scene", "calibrate"]


class Start(Record):
    """Starts a behavior."""

    type: Literal["start"]
    behavior: Name


class Push(Record):
    """Shoves the simulated robot."""

    type: Literal["push"]
    way: Literal["forward", "backward", "left", "right"]


class Height(Record):
    """Sets the height command."""

    type: Literal["height"]
    metres: Small


class Prompt(Record):
    """Gives the LBM a task."""

    type: Literal["prompt"]
    text: Text


class GoTo(Record):
    """Sends the robot to a pose in `odom`."""

    type: Literal["go_to"]
    x: Far
    y: Far
    yaw: Annotated[float, Field(ge=-math.tau, le=math.tau)]


class ApproachRequest(Record):
    """Sends the robot to where a behavior can lift its load."""

    type: Literal["approach"]
    behavior: Name


class MissionRequest(Record):
    """Checks or runs a mission that has been opened."""

    type: Literal["mission"]
    action: Literal["check", "run"]
    key: Name


class Follow(Record):
    """Engages or releases the trackers that come as topics."""

    type: Literal["follow"]
    engaged: bool


class XrController(Record):
    """The pose, grip button and trigger of one of a headset's hand controllers."""

    pose: Numbers | None  # None while it is not tracked
    clutch: bool = False
    trigger: Share = 0.0


class Track(Record):
    """One sample of a headset's tracking."""

    type: Literal["track"]
    seen: float
    head: Numbers | None
    hands: dict[Hand, XrController]


class Drag(Record):
    """Says how far a handle has been shifted and rotated since it was grabbed."""

    type: Literal["drag"]
    part: Name
    shift: Vector
    turn: Vector
    done: bool = False


class Squeeze(Record):
    """Closes a hand by this share of its travel."""

    type: Literal["squeeze"]
    hand: Hand
    share: Share


class Look(Record):
    """Points the head."""

    type: Literal["look"]
    yaw: Small
    pitch: Small


class LimitSpeed(Record):
    """Sets the hands' speed limit, in m/s."""

    type: Literal["limit_speed"]
    speed: float


class EpisodeRequest(Record):
    """Begins, keeps or discards a recorded episode."""

    type: Literal["episode"]
    action: Literal["begin", "keep", "discard"]
    prompt: Text = ""
    outcome: Literal["success", "failure"] = "success"


PageRequest: TypeAlias = (
    Ack | Watch | Button | Start | Push | Height | Prompt | Follow | Track | Drag | Squeeze | Look
) | (EpisodeRequest | GoTo | ApproachRequest | MissionRequest | LimitSpeed)
_REQUESTS = TypeAdapter[PageRequest](Annotated[PageRequest, Field(discriminator="type")])


def read_request(text: str) -> PageRequest:
    """Parse a page's JSON message, or raise an `AtlasError` that names the wrong key."""
    try:
        return _REQUESTS.validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        raise AtlasError(": ".join([*map(str, first["loc"]), first["msg"]])[:200]) from None

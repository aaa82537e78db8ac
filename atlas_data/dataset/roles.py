"""What a dataset's features and columns are, as far as their names tell."""

import re
from collections.abc import Iterable

ACTION_WORDS = {"action", "actions"}
STATE_WORDS = {"state", "states", "qpos", "proprio", "proprioception"}
POSE_WORDS = {"position", "positions", "pos", "pose"}  # as in `joint_position`
OTHER_WORDS = {"annotation", "environment", "env", "object", "next", "is", "task", "camera"}
RATE_WORDS = {"vel", "qvel", "vx", "vy", "vz", "wx", "wy", "wz", "forward", "sideways", "turn"}
RATE_WORDS |= {"rate", "current", "contact", "delta", "mode", "done"}
AXES = {"x", "y", "z", "w", "qx", "qy", "qz", "qw", "rx", "ry", "rz", "roll", "pitch", "yaw"}
AXES |= {"rot", "quat", "ori", "orientation", "rotation", "pose"}

_FINGER = re.compile(r"grip|finger|thumb|pinky|jaw|claw|suction|dex\d|inspire", re.IGNORECASE)
_RATE = re.compile(r"veloc|speed|twist|effort|torque|force|wrench|accel", re.IGNORECASE)


def actions_among(keys: Iterable[str]) -> list[str]:
    """The features that hold commands, such as `action`, `actions` and `action.left_arm`."""
    return [key for key in keys if _words(key) & ACTION_WORDS and not _words(key) & OTHER_WORDS]


def states_among(keys: Iterable[str]) -> list[str]:
    """The features that hold the robot's state, such as `observation.state.arm` and `state`."""
    left = [key for key in keys if not _words(key) & (ACTION_WORDS | OTHER_WORDS)]
    named = [key for key in left if _words(key) & STATE_WORDS]
    return named or [key for key in left if _words(key) & POSE_WORDS]


def part_of(key: str) -> set[str]:
    """The words that a state and its action have in common, such as `left` and `arm`."""
    return _words(key) - ACTION_WORDS - STATE_WORDS - {"observation"}


def is_finger(key: str, column: str) -> bool:
    """Whether a column is a gripper or a hand's joint. The pose of a hand is not."""
    words = _words(f"{key} {column}")
    in_hand = bool(words & {"hand", "hands"}) and not words & AXES
    return in_hand or bool(_FINGER.search(f"{key} {column}"))


def may_step(key: str, column: str) -> bool:
    """Whether a column may change abruptly, as a finger, a velocity or a force does."""
    name = f"{key} {column}"
    return is_finger(key, column) or bool(_RATE.search(name) or _words(name) & RATE_WORDS)


def _words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}

"""A seeded operator who gives any legal command at any moment, and those commands as text."""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import numpy as np
from transforms3d.euler import euler2quat

from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.types import HEADING, JointValues, Mode, PoseTarget
from atlas_stack.lockstep import Lockstep
from atlas_stack.stack import Stack

# How often each kind of command is drawn, among those that the robot takes.
MIX = {"start": 3.0, "stop": 1.0, "velocity": 4.0, "height": 1.5, "pose": 3.0, "joints": 3.0}
ENDLESS_WEIGHT, PARK_WEIGHT = 3.0, 0.4  # of a start; any other behavior has 1
PAUSES = {0.1: 0.15, 1.0: 0.8, 8.0: 0.05}  # the mean s until the next command, and its share
HELD_FOR = 0.2, 6.0  # s for which a velocity is repeated
AT_A_LIMIT, AT_REST = 0.3, 0.2  # shares of the values at an end of their range, and at zero or home
# The bounds of x, y and z in `heading`, in standing heights of the base, and then of roll, pitch
# and yaw. They reach beyond what the robot can do.
HAND_RANGES = (-1, -1, 0, -math.pi, -math.pi, -math.pi), (1, 1, 2.3, math.pi, math.pi, math.pi)
FOOT_RANGES = (-0.6, -0.6, 0, 0, 0, -1.5), (0.6, 0.6, 0.4, 0, 0, 1.5)
TORSO_RANGES = (-0.3, -0.3, 0.4, -0.8, -1.5, -math.pi), (0.3, 0.3, 1.3, 0.8, 1.5, math.pi)
FORMS = {
    "start": "start BEHAVIOR",
    "stop": "stop",
    "velocity": "velocity FORWARD SIDEWAYS TURN SECONDS",
    "height": "height METRES",
    "pose": "pose PART X Y Z ROLL PITCH YAW",
    "joints": "joints NAME… ANGLE…",
    "end": "end",
}


class OperatorCommand(NamedTuple):
    """One command of an operator. As text it is its time and then one of the `FORMS`."""

    time: float  # s from the start
    kind: str
    names: tuple[str, ...] = ()
    values: tuple[float, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"{self.time:g}", self.kind, *self.names, *map(str, self.values)])


def as_text(commands: Sequence[OperatorCommand]) -> str:
    """Returns the commands in the form that `parse_commands` reads."""
    return "; ".join(map(str, commands))


def parse_commands(text: str, stack: Stack) -> list[OperatorCommand]:
    """Reads commands such as `0 start walk; 1 height 0.6; 5 end`, and checks their names."""
    commands = [_parse_command(part.split(), stack) for part in text.split(";") if part.strip()]
    if not commands or commands[-1].kind != "end" or commands != sorted(commands, key=_time):
        raise AtlasError("commands must be in the order of their times, and the last must be 'end'")
    return commands


def _time(command: OperatorCommand) -> float:
    return command.time


def _parse_command(words: list[str], stack: Stack) -> OperatorCommand:
    time, kind, *rest = words if len(words) > 1 else [*words, ""]
    if kind not in FORMS:
        raise AtlasError(unknown("command", kind, FORMS))
    each = max(len(rest) // 2, 1)
    counts = {"start": (1, 0), "velocity": (0, 4), "height": (0, 1), "pose": (1, 6)}
    named, numbered = (counts | {"joints": (each, each)}).get(kind, (0, 0))
    try:
        start, *values = map(float, [time, *rest[named:]])
    except ValueError:
        start, values = math.nan, []
    if len(rest) != named + numbered or not np.isfinite([start, *values]).all():
        raise AtlasError(f"'{' '.join(words)}' is not of the form 'TIME {FORMS[kind]}'")
    known: dict[str, Collection[str]] = {
        "start": stack.behaviors,
        "pose": stack.robot.target_frames,
    }
    for name in rest[:named]:
        if name not in (names := known.get(kind, stack.robot.joints)):
            raise AtlasError(unknown("name", name, names))
    return OperatorCommand(start, kind, tuple(rest[:named]), tuple(values))


class CommandPlayer:
    """Gives commands to a lockstep run, and repeats a velocity for as long as it is held."""

    def __init__(self, run: Lockstep) -> None:
        self._run, self._velocity, self._held_until = run, np.zeros(3), 0.0

    def give(self, command: OperatorCommand) -> None:
        """Sends a command. The robot may refuse or ignore it."""
        run, (_, kind, names, values) = self._run, command
        if kind == "start":
            run.try_start(names[0])
        elif kind == "stop":
            run.call(topics.STOP)
        elif kind == "velocity":
            self._velocity, self._held_until = np.array(values[:3]), run.time + values[3]
        elif kind == "height":
            run.send(topics.HEIGHT_COMMAND, values[0])
        elif kind == "pose":
            target = PoseTarget(run.time, HEADING, np.array(values[:3]), euler2quat(*values[3:]))
            run.send(topics.POSE_TARGETS[names[0]], target)
        elif kind == "joints":
            run.send(topics.JOINT_TARGETS, JointValues(run.time, names, np.array(values)))

    def repeat_velocity(self) -> None:
        if self._run.time < self._held_until:
            self._run.send_velocity(self._velocity)


class RandomOperator:
    """Draws commands over their whole ranges. It looks at the robot only to get it up again."""

    def __init__(self, stack: Stack, standing_height: float, rng: np.random.Generator) -> None:
        self._robot, self._rng, self._size = stack.robot, rng, standing_height
        self._behaviors = stack.behaviors
        self._gaits = [
            loaded.policy.contract.commands
            for loaded in stack.loaded[topics.POLICY]
            if loaded.behavior.balances
        ]
        draws: dict[str, Callable[[], tuple[Sequence[str], Sequence[float]]] | None] = {
            "start": self._start,
            "stop": lambda: ((), ()),
            "velocity": self._velocity if self._gaits else None,
            "height": self._height if self._gaits else None,
            "pose": self._pose if Mode.WHOLE_BODY in stack.behaviors else None,
            "joints": self._joints,
        }
        self._draws = {kind: draw for kind, draw in draws.items() if draw}

    def first(self) -> OperatorCommand:
        """Takes the robot off its support, if anything can balance it."""
        able = [name for name in (Mode.BALANCE, Mode.WHOLE_BODY) if name in self._behaviors]
        return OperatorCommand(0.0, "start", (str([*able, Mode.HOLD][0]),))

    def after(self, time: float, *, is_limp: bool) -> OperatorCommand:
        """Draws the next command. A limp robot is told to get up, or else the sequence ends."""
        if is_limp:
            able = [name for name, behavior in self._behaviors.items() if behavior.entry.min_tilt]
            return OperatorCommand(round(time + 1, 2), "start" if able else "end", tuple(able[:1]))
        pause = self._rng.exponential(self._rng.choice(list(PAUSES), p=list(PAUSES.values())))
        kind = self._choose({kind: MIX[kind] for kind in self._draws})
        names, values = self._draws[kind]()
        rounded = tuple(round(float(value), 2) for value in values)
        return OperatorCommand(round(time + pause, 2), kind, tuple(names), rounded)

    def _start(self) -> tuple[Sequence[str], Sequence[float]]:
        weights = {
            name: ENDLESS_WEIGHT if behavior.balances or behavior.whole_body_groups else 1.0
            for name, behavior in self._behaviors.items()
        }
        return [self._choose(weights | {Mode.PARK.value: PARK_WEIGHT})], ()

    def _velocity(self) -> tuple[Sequence[str], Sequence[float]]:
        gait = self._gaits[self._rng.integers(len(self._gaits))]
        velocity = [self._within(*bounds) for bounds in (gait.forward, gait.sideways, gait.turn)]
        return (), [*velocity, self._rng.uniform(*HELD_FOR)]

    def _height(self) -> tuple[Sequence[str], Sequence[float]]:
        lowest, highest = self._gaits[self._rng.integers(len(self._gaits))].height
        return (), [self._within(lowest, highest, rest=highest)]

    def _pose(self) -> tuple[Sequence[str], Sequence[float]]:
        part = self._choose(dict.fromkeys(self._robot.target_frames, 1.0))
        ranges = dict.fromkeys(topics.FEET, FOOT_RANGES) | {topics.TORSO: TORSO_RANGES}
        lowest, highest = np.multiply(ranges.get(part, HAND_RANGES), [self._size] * 3 + [1] * 3)
        rests = np.clip(0, lowest, highest)
        return [part], list(map(self._within, lowest, highest, rests))

    def _joints(self) -> tuple[Sequence[str], Sequence[float]]:
        robot, rng = self._robot, self._rng
        group = robot.groups[self._choose(dict.fromkeys(robot.groups, 1.0))]
        joints = np.sort(rng.choice(group, rng.integers(len(group)) + 1, replace=False))
        lowest, highest = np.clip([robot.lower[joints], robot.upper[joints]], -math.pi, math.pi)
        angles = list(map(self._within, lowest, highest, robot.home[joints]))
        return [robot.joints[joint] for joint in joints], angles

    def _within(self, lowest: float, highest: float, rest: float = 0.0) -> float:
        draw = self._rng.random()
        if draw < AT_A_LIMIT:
            return lowest if draw < AT_A_LIMIT / 2 else highest
        return rest if draw < AT_A_LIMIT + AT_REST else self._rng.uniform(lowest, highest)

    def _choose(self, weights: dict[str, float]) -> str:
        shares = np.array(list(weights.values())) / sum(weights.values())
        return str(self._rng.choice(list(weights), p=shares))

"""What a policy expects and what its output means. It travels in the ONNX file's metadata."""

from itertools import groupby
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, model_validator

from atlas_core.arrays import Array, Floats
from atlas_core.errors import unknown
from atlas_core.files import Range, Record
from atlas_policy.mirror import Mirror

METADATA_KEY = "atlas_contract"
MAX_SCAN_POINTS = 10_000
OF_REFERENCE = "reference_"  # how the names of a reference motion's terms and senses begin

Step = Annotated[int, Field(ge=0, le=250)]


class DrivenJoint(Record):
    """One output of the policy: target = default + scale * action.

    For a wheel, the target is the velocity scale * action, and only kd acts.
    """

    name: str
    default: float  # rad
    scale: float  # rad for an action of 1
    kp: NonNegativeFloat  # N·m/rad
    kd: NonNegativeFloat  # N·m·s/rad
    target: Literal["position", "velocity"] = "position"
    limits: Range | None = None  # of the target

    @model_validator(mode="after")
    def _has_the_gain_for_its_target(self) -> Self:
        if self.target == "position" and self.kp == 0:
            raise ValueError("kp must be greater than 0 for a position target")
        if self.target == "velocity" and (self.kp > 0 or self.kd == 0):
            raise ValueError("a velocity target needs a kp of 0, and a kd greater than 0")
        return self


class Standing(Record):
    """What a term reads instead while the robot is told to stand."""

    below: PositiveFloat  # the length of the velocity command
    value: float | list[float]


class Observation(Record):
    """One slice of the policy's input: clip(term - offset) * scale, oldest sample first."""

    term: str
    joints: list[str] | None = None  # for joint terms; the driven joints if left out
    select: list[NonNegativeInt] | None = Field(default=None, min_length=1)  # of the term's values
    offset: float | list[float] = 0.0
    clip: Range | None = None
    scale: float | list[float] = 1.0
    scale_first: bool = False  # the clip bounds the scaled value
    history: int = Field(default=1, ge=1, le=100)
    delay: int = Field(default=0, ge=0, le=100)  # steps by which its newest sample is old
    steps: list[Step] | None = Field(default=None, min_length=1, max_length=100)  # of a reference
    frame: str | None = None  # neighbours that name the same one form whole frames of history
    newest_first: bool = False
    padding: Literal["first", "zeros"] = "first"  # what stands for samples before the take-over
    period: PositiveFloat | None = None  # s, for gait_clock
    radius: PositiveFloat | None = None  # m, for rolling_error
    parameters: dict[str, float] | None = None  # for a term from another package
    standing: Standing | None = None
    integral: PositiveFloat | None = None  # observe the term's sum over time, within this bound

    @model_validator(mode="after")
    def _only_a_reference_has_a_future(self) -> Self:
        if self.steps and not self.term.startswith(OF_REFERENCE):
            raise ValueError(f"'steps' is for the terms of a reference, not for '{self.term}'")
        return self


class HeightScan(Record):
    """The grid of the term `height_scan`. The defaults are those of Isaac Lab and mjlab."""

    size: tuple[NonNegativeFloat, NonNegativeFloat] = (1.6, 1.0)  # m, along x and y
    resolution: PositiveFloat = 0.1  # m
    ahead: float = 0.0  # m from the link to the grid's middle
    link: str | None = None  # whose place and heading it follows; else the base
    max_step: PositiveFloat | None = None  # m; stairs up to this rise are no obstacle to the policy

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows, from right to left, and of points in a row, from back to front."""
        return round(self.size[1] / self.resolution) + 1, round(self.size[0] / self.resolution) + 1

    @property
    def points(self) -> Floats:
        """The x and y (m) of each point in the heading frame, row by row."""
        y, x = self.resolution * np.indices(self.shape).reshape(2, -1)
        return np.stack([x + self.ahead, y], axis=1) - np.divide(self.size, 2)

    @property
    def mirror(self) -> Mirror:
        source = np.arange(len(self.points)).reshape(self.shape)[::-1].ravel()
        return Mirror(tuple(source.tolist()), (1.0,) * len(source))

    @model_validator(mode="after")
    def _is_a_grid(self) -> Self:
        x, y = (length / self.resolution for length in self.size)
        if (x + 1) * (y + 1) > MAX_SCAN_POINTS:
            raise ValueError(f"it has over {MAX_SCAN_POINTS:,} points")
        if max(abs(x - round(x)), abs(y - round(y))) > 1e-3:
            raise ValueError("its size must be a whole multiple of its resolution")
        return self


class Commands(Record):
    """What the policy was trained to follow. Commands are clamped to these."""

    forward: Range = (0.0, 0.0)  # m/s
    sideways: Range = (0.0, 0.0)  # m/s
    turn: Range = (0.0, 0.0)  # rad/s
    height: Range = (0.0, 0.0)  # m, of the base above the floor; the highest is the default
    acceleration: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None  # of the three
    crouch_slowing: float | None = Field(default=None, ge=0, lt=1)  # share lost at the lowest
    centripetal: PositiveFloat | None = None  # m/s² at most; a tighter turn is widened

    def shaped(self, velocity: Array, height: Array | float) -> Array:
        """Return what the policy is asked to follow: within its ranges, and what physics allows.

        In training, each has a row for each simulation.
        """
        velocity, (lowest, highest) = 1.0 * velocity, self.height
        for axis, bounds in enumerate((self.forward, self.sideways, self.turn)):
            velocity[..., axis] = velocity[..., axis].clip(*bounds)
        if self.crouch_slowing and lowest < highest:
            velocity *= 1 - self.crouch_slowing * (highest - height) / (highest - lowest)
        if self.centripetal:
            excess = abs(velocity[..., 0] * velocity[..., 2]) / self.centripetal
            velocity[..., 2] /= excess.clip(min=1)
        return velocity

    @model_validator(mode="after")
    def _can_stand_still(self) -> Self:
        if any(not low <= 0 <= high for low, high in (self.forward, self.sideways, self.turn)):
            raise ValueError("velocity ranges must include 0, or the robot could not be stopped")
        return self


class Contract(Record):
    """A policy's interface: its rate, joints, observations and commands, and how it was trained."""

    version: Literal[1]
    rate: float = Field(ge=5, le=1000)  # Hz; a slower one would answer a new mode too late
    joints: list[DrivenJoint] = Field(min_length=1)  # in the order of the output
    watched: dict[str, float] = {}  # joints that are only observed, with their defaults
    observations: list[Observation] = Field(min_length=1, max_length=200)  # in the input's order
    imu: str | None = None  # the link or site along whose axes it senses; else the robot file's
    # The linear velocity is that of this point in the frame `imu`, or without one in the base's.
    base_point: tuple[float, float, float] | None = None  # m
    height_scan: HeightScan | None = None  # the default grid if left out
    anchor: str | None = None  # the link whose pose a reference motion gives
    reference_lead: int = Field(default=0, ge=0, le=100)  # steps by which it is observed ahead
    reference_stream: bool = False  # it comes on the topic `reference`, and places the base
    action_clip: PositiveFloat = 100.0
    commands: Commands = Commands()
    duration: PositiveFloat | None = None  # s, if it plays one motion from home and then is done
    plant: dict[str, Range] = {}  # ranges of the physical parameters in training
    provenance: dict[str, str] = {}

    @property
    def driven(self) -> list[str]:
        return [joint.name for joint in self.joints]

    @property
    def scan(self) -> HeightScan:
        return self.height_scan or HeightScan()

    @property
    def reference_window(self) -> list[int]:
        """The steps ahead at which any term observes the reference, in order."""
        return sorted({0, *(step for each in self.observations for step in each.steps or ())})

    @property
    def defaults(self) -> dict[str, float]:
        return {joint.name: joint.default for joint in self.joints} | self.watched

    @model_validator(mode="after")
    def _joints_are_declared_once(self) -> Self:
        declared = [*self.driven, *self.watched]
        for name in declared:
            if declared.count(name) > 1:
                raise ValueError(f"the joint '{name}' is listed twice")
        for observation in self.observations:
            for name in observation.joints or []:
                if name not in declared:
                    raise ValueError(f"{observation.term}: {unknown('joint', name, declared)}")
        return self

    @model_validator(mode="after")
    def _frames_are_whole(self) -> Self:
        """A misspelt frame name would otherwise change the order without changing the width."""
        for name, run in groupby(self.observations, lambda observation: observation.frame):
            members = list(run)
            if name is None:
                continue
            if not 2 <= len(members) == sum(other.frame == name for other in self.observations):
                raise ValueError(f"the frame '{name}' needs two or more terms, with none between")
            if len({(each.history, each.delay, each.newest_first) for each in members}) > 1:
                raise ValueError(f"the terms of the frame '{name}' differ in their history")
        return self

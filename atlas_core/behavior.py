"""A behavior is a record: who drives which joints, when it may start, and how it ends."""

from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, TypeAdapter, model_validator

from atlas_core.files import Range, Record

NAME_PATTERN = r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$"  # it becomes part of a ROS service's name
EMPTY_ARMS = "its arms are empty: the load was missed or lost"


class Entry(Record):
    """The conditions that must hold for a behavior to start."""

    configurations: list[str] = []  # any, if empty
    max_tilt: PositiveFloat = 0.5  # rad of the base from upright
    min_tilt: NonNegativeFloat = 0.0  # rad, for a behavior that starts on the floor
    max_speed: PositiveFloat = 1.6  # m/s of the base
    max_spin: PositiveFloat | None = None  # rad/s of the base
    from_balance: bool = False  # never from `hold`, in which a real robot hangs on its hoist
    max_pose_error: PositiveFloat = 0.4  # rad from home, of its joints, unless already balancing
    from_home: bool = False  # the pose is checked even while balancing, since it starts from home
    heat_margin: NonNegativeFloat = 20.0  # K by which every winding is below its limit


class Phase(Record):
    """A part of a behavior in which the robot is where no balancer could take it over."""

    during: Range  # s from the behavior's start
    tilt: Range  # rad; outside it the robot has fallen


class Envelope(Record):
    """The limits within which a behavior must stay while it runs."""

    max_tilt: PositiveFloat = 1.0  # rad; beyond it the robot has fallen
    min_height: NonNegativeFloat = 0.4  # share of standing height; below it the robot has fallen
    max_overshoot: PositiveFloat = 3.0  # rad by which a target may lie outside a joint's range
    max_jump: PositiveFloat = 2.5  # rad by which a target may differ from the one before
    phases: list[Phase] = []  # in these, `max_tilt` and `min_height` do not apply

    @model_validator(mode="after")
    def _phases_are_in_order(self) -> Self:
        if any(a.during[1] > b.during[0] for a, b in pairwise(self.phases)):
            raise ValueError("a phase begins before the one above it has ended")
        return self

    def phase(self, elapsed: float) -> Phase | None:
        return next((p for p in self.phases if p.during[0] <= elapsed < p.during[1]), None)

    def contains(self, elapsed: float, tilt: float, height: float) -> bool:
        """`height` is a share of standing height. A `min_height` of 0 allows any."""
        if phase := self.phase(elapsed):
            return phase.tilt[0] <= tilt <= phase.tilt[1]
        return tilt <= self.max_tilt and (height >= self.min_height or not self.min_height)


class Pickup(Record):
    """The box that a lift expects, and where, from the middle between the feet, with x ahead."""

    size: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # m, the whole edges
    position: tuple[float, float, PositiveFloat]  # m of its centre, with z above the floor
    span: NonNegativeFloat = 0.0  # m across the robot that its arms need, if more than to walk
    size_tolerance: PositiveFloat = 0.05  # m, on its depth and its width
    height_tolerance: PositiveFloat | None = None  # m, if that is not the same
    tolerance: PositiveFloat = 0.06  # m from that position, along x and along y
    yaw_tolerance: PositiveFloat = 0.2  # rad

    @property
    def top(self) -> float:
        """The height of its top above the floor, in m."""
        return self.position[2] + self.size[2] / 2

    @property
    def tops(self) -> tuple[float, float]:
        """The lowest and the highest that it may be."""
        play = self.height_tolerance or self.size_tolerance
        return self.top - play, self.top + play


class Load(Record):
    """Marks a behavior that lifts something and carries it."""

    pickup: Pickup | None = None  # without it, the load is neither found nor its place checked


class Abort(Record):
    """A pose that shows that a behavior has gone wrong. Every joint must be past its angle."""

    reason: str
    above: dict[str, float] = {}  # rad
    below: dict[str, float] = {}
    during: Range | None = None  # s on the behavior's clock; else at any time
    skips_rewind: bool = False  # at the end of its motion, a balancer can then take over at once

    @model_validator(mode="after")
    def _names_a_joint(self) -> Self:
        if not (self.above or self.below):
            raise ValueError("an abort needs a joint under 'above' or 'below'")
        return self


class WayOut(Record):
    """For a behavior that plays a motion, stays at its end, and leaves by playing it backwards."""

    rewind: PositiveFloat  # s, the length of that motion
    heat_margin: NonNegativeFloat = 28.0  # K from a winding's limit, at which it leaves
    aborts: list[Abort] = Field(default=[], max_length=20)
    needs_support: bool = False  # it ends on a table or a rack, so a stop only pauses it


class Behavior(Record):
    """A behavior record, as users write it in YAML beside a policy."""

    version: Literal[1]
    name: str = Field(pattern=NAME_PATTERN, max_length=64)
    description: str = ""
    robot: str | None = None  # the name of the robot that it was made for
    policy: Path | None = None  # relative to this record
    # By joint group; the rest hold a posture.
    sources: dict[str, Literal["policy", "whole_body", "posture"]] = {}
    entry: Entry = Entry()
    envelope: Envelope = Envelope()
    # Discs of x, y and radius (m) in the heading frame at its start, which the map must show clear.
    # If it is left out, the stack works it out from the policy's reference motion.
    sweep: list[tuple[float, float, PositiveFloat]] | None = Field(default=None, max_length=200)
    hand_over: float = Field(default=0.04, ge=0, le=2)  # s over which its commands are faded in
    duration: PositiveFloat | None = None  # s after which it has succeeded; else until stopped
    successor: str | None = None  # started on success; else the robot returns to balancing
    balances: bool = False  # at zero command its policy stands, so it can serve `balance` too
    # m of rise, up to which stairs are no obstacle to it. It defaults to its contract's.
    max_step: PositiveFloat | None = None
    way_out: WayOut | None = None  # the successor then follows `set_down`
    load: Load | None = None
    tracks: bool = False  # its policy follows the topic `reference`; the loader sets this
    on_stop: Literal["balance", "settle", "damp"] = "balance"
    on_fault: Literal["balance", "settle", "damp"] = "balance"  # the mildest reaction allowed

    @model_validator(mode="before")
    @classmethod
    def _migrate_load(cls, data: Any) -> Any:
        """Records from release 0.1.0 give their way out under `load`."""
        load = data.get("load") if isinstance(data, dict) else None
        if not isinstance(load, dict) or "lift_time" not in load or "way_out" in data:
            return data
        load = dict(load)
        marks = TypeAdapter(dict[str, float]).validate_python(load.pop("empty_at", {}))
        empty = {
            "reason": EMPTY_ARMS,
            "above": {joint: angle for joint, angle in marks.items() if angle > 0},
            "below": {joint: angle for joint, angle in marks.items() if angle < 0},
            "skips_rewind": True,
        }
        way_out = {"rewind": load.pop("lift_time"), "aborts": [empty] * bool(marks)}
        if "heat_margin" in load:
            way_out["heat_margin"] = load.pop("heat_margin")
        return data | {"way_out": way_out, "load": load}

    @model_validator(mode="after")
    def _has_one_way_to_end(self) -> Self:
        if self.way_out and (self.balances or self.duration or self.whole_body_groups):
            raise ValueError("a behavior with a way_out takes no balances, duration or whole_body")
        if self.load and not self.way_out:
            raise ValueError("a behavior with a load needs a way_out, by which it sets that down")
        return self

    @property
    def pickup(self) -> Pickup | None:
        return self.load.pickup if self.load else None

    @property
    def pauses(self) -> bool:
        """Whether a stop at the end of its motion leaves the robot standing with its load."""
        return bool(self.way_out and self.way_out.needs_support)

    @property
    def climbs(self) -> bool:
        """Whether it is a gait that takes stairs, where no blind one could stand in for it."""
        return self.balances and self.max_step is not None

    @property
    def is_shadowed(self) -> bool:
        """Whether the standby runs its policy too, since it is not always at a safe point."""
        return bool(self.way_out or self.envelope.phases)

    @property
    def policy_groups(self) -> list[str]:
        return [group for group, source in self.sources.items() if source == "policy"]

    @property
    def whole_body_groups(self) -> list[str]:
        return [group for group, source in self.sources.items() if source == "whole_body"]

"""A behavior is a record: who drives which joints, when it may start, and how it ends."""

from itertools import pairwise
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from atlas_core.files import Range, Record

NAME_PATTERN = r"^[a-z][a-z0-9]*(_[a-z0-9]+)*$"  # it becomes part of a ROS service's name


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
    size_tolerance: PositiveFloat = 0.05  # m, on each edge
    tolerance: PositiveFloat = 0.06  # m from that position, along x and along y
    yaw_tolerance: PositiveFloat = 0.2  # rad

    @property
    def top(self) -> float:
        """The height of its top above the floor, in m."""
        return self.position[2] + self.size[2] / 2


class Load(Record):
    """For a behavior that lifts something, carries it, and plays the lift backwards to end."""

    lift_time: PositiveFloat  # s
    # rad; the load is missed or lost once all these joints are this far from 0, or further.
    empty_at: dict[str, float] = Field(min_length=1)
    heat_margin: NonNegativeFloat = 28.0  # K from a winding's limit, at which it sets the load down
    pickup: Pickup | None = (
        None  # without it, the robot neither finds the load nor checks its place
    )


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
    load: Load | None = None  # the successor then follows `set_down`
    on_stop: Literal["balance", "settle", "damp"] = "balance"
    on_fault: Literal["balance", "settle", "damp"] = "balance"  # the mildest reaction allowed

    @model_validator(mode="after")
    def _ends_by_setting_down(self) -> Self:
        if self.load and (self.balances or self.duration or self.whole_body_groups):
            raise ValueError("a behavior with a load takes no balances, duration or whole_body")
        return self

    @property
    def pickup(self) -> Pickup | None:
        return self.load.pickup if self.load else None

    @property
    def is_shadowed(self) -> bool:
        """Whether the standby runs its policy too, since no balancer could finish it."""
        return bool(self.load or self.envelope.phases)

    @property
    def policy_groups(self) -> list[str]:
        return [group for group, source in self.sources.items() if source == "policy"]

    @property
    def whole_body_groups(self) -> list[str]:
        return [group for group, source in self.sources.items() if source == "whole_body"]

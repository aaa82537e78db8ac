"""The predicates that a task file states its success and its milestones in."""

import math
from collections.abc import Iterator, Mapping
from typing import Self, TypeAlias

import numpy as np
from pydantic import Field, PositiveFloat, model_validator

from atlas_core.files import Record
from atlas_sim.deformables import cloth, rope
from atlas_sim.ground_truth import GroundTruth

RESTING_SPEED, RESTING_SPIN = 0.03, 1.0  # m/s and rad/s


class Predicates(Record):
    """What must hold of one thing. Whatever is left out does not matter."""

    inside: str | None = Field(default=None, alias="in")  # a site, or a body's bounding box
    on: str | None = None  # a body or a geom that bears it
    near: str | None = None  # a body or a site
    within: PositiveFloat = 0.1  # m, for `near`
    upright: bool | None = None
    upside_down: bool | None = None
    max_tilt_degrees: float = Field(default=14.0, gt=0, le=90)  # for those two
    at_rest: bool | None = None
    let_go: bool | None = None  # no part of the robot touches it
    joint_above: float | None = None  # rad or m, for a body on a hinge or a slide
    joint_below: float | None = None
    spread: float | None = Field(default=None, gt=0, le=1)  # a cloth covers this share of its area
    folded: bool | None = None
    ends_apart: float | None = Field(default=None, gt=0, le=1)  # by this share of a rope's length
    knotted: bool | None = None

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if not self.model_dump(exclude={"within", "max_tilt_degrees"}, exclude_none=True):
            raise ValueError("give a predicate, such as `on: table`")
        return self

    @property
    def is_about_a_joint(self) -> bool:
        return self.joint_above is not None or self.joint_below is not None

    def unmet(self, body: str, truth: GroundTruth) -> Iterator[str]:
        """Yields what does not hold, each in words that follow "the mug is"."""
        if self.inside and not truth.is_inside(body, self.inside):
            yield f"not in the {self.inside}"
        if self.on and not truth.is_borne_by(body, self.on):
            yield f"not on the {self.on}"
        if self.near:
            distance = math.dist(truth.centre_of_mass(body), truth.frame_pose(self.near).position)
            if distance > self.within:
                yield f"{distance:.2f} m from the {self.near}"
        if self.is_about_a_joint:
            position = truth.body_joint_position(body)
            if self.joint_above is not None and position <= self.joint_above:
                yield f"at {position:.3g}, not above {self.joint_above:g}"
            if self.joint_below is not None and position >= self.joint_below:
                yield f"at {position:.3g}, not below {self.joint_below:g}"
        if soft := truth.deformables.get(body):
            vertices = truth.vertices(body)
            if self.spread:
                share = cloth.coverage(vertices, soft.rest_shape, soft.elements)
                if share < self.spread:
                    yield f"spread over {share:.0%} of its area, not {self.spread:.0%}"
            if self.ends_apart:
                share = math.dist(*vertices[[0, -1]]) / rope.length(soft.rest_shape)
                if share < self.ends_apart:
                    yield f"pulled out to {share:.0%} of its length, not {self.ends_apart:.0%}"
        level = math.cos(math.radians(self.max_tilt_degrees))
        for words, wanted, holds in (
            ("upright", self.upright, lambda: truth.axes(body)[2, 2] > level),
            ("upside down", self.upside_down, lambda: truth.axes(body)[2, 2] < -level),
            ("folded", self.folded, lambda: _is_folded(body, truth)),
            ("knotted", self.knotted, lambda: rope.is_knotted(truth.vertices(body))),
            ("let go", self.let_go, lambda: not truth.is_handled(body)),
            ("at rest", self.at_rest, lambda: _is_at_rest(body, truth)),
        ):
            if wanted is not None and holds() != wanted:
                yield f"not {words}" if wanted else words


Goal: TypeAlias = Mapping[str, Predicates]  # by body


def shortfall(goal: Goal, truth: GroundTruth) -> str | None:
    """Describes the first of a goal's conditions that does not hold, if there is one."""
    unmet = (f"the {body} is {what}" for body in goal for what in goal[body].unmet(body, truth))
    return next(unmet, None)


def _is_folded(name: str, truth: GroundTruth) -> bool:
    return cloth.is_folded(truth.vertices(name), truth.deformables[name].elements)


def _is_at_rest(body: str, truth: GroundTruth) -> bool:
    if body in truth.deformables:
        return bool(np.linalg.norm(truth.vertex_velocities(body), axis=1).max() < RESTING_SPEED)
    speed, spin = np.linalg.norm(truth.velocity(body), axis=1)
    return bool(speed < RESTING_SPEED and spin < RESTING_SPIN)

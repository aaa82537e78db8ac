"""A tracking policy's course: the trainer embeds it in the ONNX file, and the judge reads it."""

from collections.abc import Sized
from typing import Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from atlas_core.files import Record
from atlas_sim.criteria import Criteria
from atlas_sim.props import Box

COURSE_KEY = "atlas_course"  # in the metadata of the policy's file

Vector = tuple[float, float, float]


class Course(Record):
    """A reference motion and its success criteria. Rows are frames, from x = y = yaw = 0."""

    version: Literal[1]
    rate: PositiveFloat  # Hz
    position: list[Vector] = Field(min_length=2)
    orientation: list[tuple[float, float, float, float]]
    limbs: dict[str, list[Vector]] = Field(min_length=1)  # from the base, along the world's axes
    contacts: dict[str, list[bool]] = Field(min_length=1)  # the links that may touch the floor
    box: Box | None = None
    box_pose: list[tuple[float, float, float, float, float, float, float]] = []
    criteria: Criteria = {}  # if there are any, it is judged by them, and not by the rows above
    righting_time: NonNegativeFloat = 0.0  # s before the first row, if it starts from a fall

    @model_validator(mode="after")
    def _has_a_row_for_each_frame(self) -> Self:
        lists: list[Sized] = [self.orientation, *self.limbs.values(), *self.contacts.values()]
        if any(
            len(rows) != len(self.position) for rows in lists + [self.box_pose] * bool(self.box)
        ):
            raise ValueError("its lists differ in length")
        return self

    def as_metadata(self) -> dict[str, str]:
        return {COURSE_KEY: self.model_dump_json(exclude_defaults=True)}

    @property
    def duration(self) -> float:
        return self.righting_time + (len(self.position) - 1) / self.rate

    @property
    def links(self) -> list[str]:
        named = [link for criterion in self.criteria.values() for link in criterion.links]
        return [*self.limbs, *self.contacts, *named]

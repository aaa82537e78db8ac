"""The schema of a load file, which training and the judge share."""

from typing import Annotated, Literal, Self

import mujoco
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from atlas_core.files import Record
from atlas_sim.props import Box

Edges = tuple[PositiveFloat, PositiveFloat, PositiveFloat]
Colour = tuple[float, float, float]
Metres = Annotated[float, Field(ge=-100, le=100)]
WOOD = (0.55, 0.42, 0.28, 1)


class LoadRange(Box):
    """A box that also differs in its size and its centre of mass."""

    size_error: tuple[NonNegativeFloat, NonNegativeFloat, NonNegativeFloat] = (0, 0, 0)  # m at most
    centre_shift: NonNegativeFloat = 0.02  # m at most, on each axis

    @model_validator(mode="after")
    def _keeps_its_edges(self) -> Self:
        if any(error >= edge for error, edge in zip(self.size_error, self.size, strict=True)):
            raise ValueError("size_error must be less than size")
        return self


class LoadSupport(Record):
    """A fixed block of a table or a rack."""

    position: tuple[Metres, Metres, Metres]  # of its centre
    size: Edges  # m

    def add_to(self, body: mujoco.MjsBody) -> mujoco.MjsGeom:
        half = [edge / 2 for edge in self.size]
        return body.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX, pos=self.position, size=half, rgba=WOOD
        )


class VisualBox(Record):
    """A block that is only drawn, such as a door. Its figures are shares of the half edges."""

    position: tuple[float, float, float]
    size: Edges
    colour: Colour


class BodyPart(Record):
    """Links whose share in bearing the load is measured, with the least that the judge accepts."""

    links: list[str] = Field(min_length=1)  # patterns
    weight: float = Field(default=0.0, ge=0, le=1)  # share of it that they bear, over the carry
    touching: float = Field(default=0.0, ge=0, le=1)  # share of the carry
    # In place of the carry: for so long in the lift, they bear that share at every moment.
    seconds: PositiveFloat | None = None


class Delivery(Record):
    """What the operator does with the load, and what the judge asks for."""

    clear: PositiveFloat = 0.1  # m of its lowest corner above the floor, throughout the carry
    distance: NonNegativeFloat = Field(default=0.0, le=100)  # m in a straight line
    path: NonNegativeFloat = 0.0  # m along its way
    turn: NonNegativeFloat = Field(default=0.0, le=10)  # rad
    standing: bool = False  # the robot is at its full height throughout the carry
    # The x, y and yaw that the feet pass. Without any, the operator turns and goes straight on.
    route: list[tuple[Metres, Metres, float]] = Field(default=[], max_length=20)
    parts: dict[str, BodyPart] = {}


class LoadFile(Record):
    """A load and its surroundings, for a robot whose ankles are at the origin, with x ahead."""

    version: Literal[1]
    name: str = Field(max_length=40)  # what messages call it
    box: LoadRange
    narrow: LoadRange | None = None  # for `--set range=narrow`
    position: tuple[Metres, Metres]  # of its centre
    height: NonNegativeFloat = 0.0  # m above the floor, of what it stands on
    supports: list[LoadSupport] = Field(default=[], max_length=50)
    colour: Colour = (0.85, 0.6, 0.25)
    markings: list[VisualBox] = Field(default=[], max_length=50)
    delivery: Delivery = Delivery()

    @model_validator(mode="after")
    def _stands_on_something(self) -> Self:
        tops = [each.position[2] + each.size[2] / 2 for each in self.supports]
        if self.height and not any(abs(top - self.height) < 1e-3 for top in tops):
            raise ValueError(f"height: no support has its top at {self.height:g} m")
        return self

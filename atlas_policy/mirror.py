"""How a row of values changes when left and right trade places."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class Mirror:
    """A left-right reflection of a row of values x, whose image is x[source] * sign."""

    source: tuple[int, ...]
    sign: tuple[float, ...]

    @classmethod
    def flipping(cls, *sign: float) -> Self:
        """The mirror that leaves each value in its place, and multiplies it by its sign."""
        return cls(tuple(range(len(sign))), sign)

    @classmethod
    def joined(cls, parts: Iterable["Mirror"]) -> Self:
        """The mirror of several rows laid end to end."""
        source: list[int] = []
        sign: list[float] = []
        for part in parts:
            source += [len(sign) + column for column in part.source]
            sign += part.sign
        return cls(tuple(source), tuple(sign))

    @classmethod
    def swapping(cls, *sign: float) -> Self:
        """The mirror of a left block followed by a right block, each with these signs."""
        width = len(sign)
        return cls((*range(width, 2 * width), *range(width)), sign * 2)

    @classmethod
    def pairing(cls, links: Sequence[str], block: "Mirror") -> Self:
        """The mirror of one block for each link. A link without an opposite keeps its place."""
        width = len(block.sign)
        others = [links.index(other_side(n) if other_side(n) in links else n) for n in links]
        source = tuple(width * other + column for other in others for column in block.source)
        return cls(source, block.sign * len(links))


VECTOR, SPIN, SCALAR = Mirror.flipping(1, -1, 1), Mirror.flipping(-1, 1, -1), Mirror.flipping(1)


def other_side(name: str) -> str:
    """Return a joint's or link's name with `left` and `right` exchanged."""
    opposite = {"left": "right", "right": "left"}
    return "_".join(opposite.get(word, word) for word in name.split("_"))

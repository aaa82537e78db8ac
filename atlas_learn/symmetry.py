"""Left-right mirror images of observations and actions, which double what a sample teaches."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import mujoco

from atlas_policy.contract import Contract, Observation


@dataclass(frozen=True)
class Mirror:
    """The image of a row x is x[source] * sign."""

    source: tuple[int, ...]
    sign: tuple[float, ...]

    @classmethod
    def flipping(cls, *sign: float) -> Self:
        return cls(tuple(range(len(sign))), sign)

    @classmethod
    def joined(cls, parts: Iterable["Mirror"]) -> Self:
        source: list[int] = []
        sign: list[float] = []
        for part in parts:
            source += [len(sign) + column for column in part.source]
            sign += part.sign
        return cls(tuple(source), tuple(sign))

    @classmethod
    def swapping(cls, *sign: float) -> Self:
        """For a left block followed by a right block, each with these signs."""
        width = len(sign)
        return cls((*range(width, 2 * width), *range(width)), sign * 2)

    @classmethod
    def pairing(cls, links: Sequence[str], block: "Mirror") -> Self:
        """For a block a link. A link without a twin among them keeps its place."""
        width = len(block.sign)
        twins = [links.index(other_side(n) if other_side(n) in links else n) for n in links]
        source = tuple(width * twin + column for twin in twins for column in block.source)
        return cls(source, block.sign * len(links))


VECTOR, SPIN, SCALAR = Mirror.flipping(1, -1, 1), Mirror.flipping(-1, 1, -1), Mirror.flipping(1)


def other_side(name: str) -> str:
    twin = {"left": "right", "right": "left"}
    return "_".join(twin.get(word, word) for word in name.split("_"))


def joint_mirror(model: mujoco.MjModel, joints: Sequence[str]) -> Mirror:
    """A joint trades places with its twin, and changes sign unless it turns about y."""
    signs = [1.0 if model.joint(name).axis[1] else -1.0 for name in joints]
    return Mirror(tuple(joints.index(other_side(name)) for name in joints), tuple(signs))


def observation_mirror(model: mujoco.MjModel, contract: Contract, *, history: bool) -> Mirror:
    def of(observation: Observation) -> Mirror:
        joints = joint_mirror(model, observation.joints or contract.driven)
        cosines = Mirror(joints.source, (1.0,) * len(joints.source))
        return {
            "angular_velocity": SPIN,
            "gravity": VECTOR,
            "linear_velocity": VECTOR,
            "start_direction": VECTOR,
            "time": SCALAR,
            "joint_position": joints,
            "joint_direction": Mirror.joined([cosines, joints]),
            "joint_velocity": joints,
            "velocity_command": Mirror.flipping(1, -1, -1),
            "height_command": SCALAR,
            "rolling_error": SCALAR,
            "last_action": joints,
            "gait_clock": Mirror.joined([Mirror.swapping(1)] * 2),
        }[observation.term]

    return Mirror.joined(
        of(observation)
        for observation in contract.observations
        for _ in range(observation.history if history else 1)
    )

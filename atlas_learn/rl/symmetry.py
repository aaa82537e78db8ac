"""Left-right mirror images of observations and actions, which double what a sample teaches."""

from collections.abc import Sequence

import mujoco

from atlas_policy.contract import Contract, Observation
from atlas_policy.mirror import SCALAR, VECTOR, Mirror, other_side
from atlas_policy.terms import term_mirror

__all__ = ["SCALAR", "VECTOR", "Mirror", "joint_mirror", "observation_mirror", "other_side"]


def joint_mirror(model: mujoco.MjModel, joints: Sequence[str]) -> Mirror:
    """A joint trades places with its twin, and changes sign unless it turns about y."""
    signs = [1.0 if model.joint(name).axis[1] else -1.0 for name in joints]
    return Mirror(tuple(joints.index(other_side(name)) for name in joints), tuple(signs))


def observation_mirror(model: mujoco.MjModel, contract: Contract, *, history: bool) -> Mirror:
    def of(observation: Observation) -> Mirror:
        joints = joint_mirror(model, observation.joints or contract.driven)
        return term_mirror(observation.term, joints)

    return Mirror.joined(
        of(observation)
        for observation in contract.observations
        for _ in range(observation.history if history else 1)
    )

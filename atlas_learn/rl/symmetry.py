"""Left-right mirror maps of observations and actions, for symmetry augmentation.

See Abdolhosseini et al., "On Learning Symmetric Locomotion" (2019).
"""

from collections.abc import Sequence

import mujoco

from atlas_policy.contract import Contract, Observation
from atlas_policy.mirror import Mirror, other_side
from atlas_policy.terms import term_mirror


def joint_mirror(model: mujoco.MjModel, joints: Sequence[str]) -> Mirror:
    """Swap each joint with the other side's, and negate it unless it turns about y."""
    signs = [1.0 if model.joint(name).axis[1] else -1.0 for name in joints]
    return Mirror(tuple(joints.index(other_side(name)) for name in joints), tuple(signs))


def observation_mirror(model: mujoco.MjModel, contract: Contract, *, history: bool) -> Mirror:
    """Return the mirror map of a contract's observation, or without `history` of one frame."""

    def of(observation: Observation) -> Mirror:
        joints = joint_mirror(model, observation.joints or contract.driven)
        return term_mirror(observation.term, joints)

    return Mirror.joined(
        of(observation)
        for observation in contract.observations
        for _ in range(observation.history if history else 1)
    )

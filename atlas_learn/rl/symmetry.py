"""Left-right mirror maps of observations and actions, and networks that respect them.

A task with mirrors learns either from mirrored copies of its samples, or, at half the cost, with
tied weights. See Abdolhosseini et al., "On Learning Symmetric Locomotion" (2019), and van der Pol
et al., "MDP Homomorphic Networks" (2020).
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import mujoco
import numpy as np
import torch
from torch import Tensor

from atlas_core.errors import AtlasError
from atlas_policy.contract import Contract, Observation
from atlas_policy.mirror import Mirror
from atlas_policy.terms import term_mirror

MAX_ASYMMETRY = 0.05  # m between two joints, plus the same for each 18° between their axes


def joint_mirror(model: mujoco.MjModel, joints: Sequence[str]) -> Mirror:
    """Pair each joint with the one that lies and turns as its mirror image does."""
    data = mujoco.MjData(model)
    data.qpos[:7] = 0, 0, 0, 1, 0, 0, 0
    mujoco.mj_kinematics(model, data)
    ids = [model.joint(name).id for name in joints]
    places, axes = data.xanchor[ids], data.xaxis[ids]
    turns = model.jnt_type[ids, None] == mujoco.mjtJoint.mjJNT_HINGE
    alignment = (axes * np.where(turns, [-1, 1, -1], [1, -1, 1])) @ axes.T
    distance = np.linalg.norm((places * [1, -1, 1])[:, None] - places, axis=2)
    mismatch = distance + 1 - np.abs(alignment)
    partners = mismatch.argmin(axis=1)
    for i, partner in enumerate(partners):
        if mismatch[i, partner] > MAX_ASYMMETRY or partners[partner] != i:
            raise AtlasError(
                f"the joint '{joints[i]}' has no mirror image on the other side, and this task "
                "needs a robot whose left and right are alike"
            )
    signs = np.sign(alignment[range(len(ids)), partners])
    return Mirror(tuple(partners.tolist()), tuple(signs.tolist()))


def observation_mirror(model: mujoco.MjModel, contract: Contract, *, history: bool) -> Mirror:
    """Return the mirror map of a contract's observation, or without `history` of one frame."""

    def of(observation: Observation) -> Mirror:
        if observation.term == "height_scan":
            return term_mirror(observation.term, contract.scan.mirror)
        joints = joint_mirror(model, observation.joints or contract.driven)
        return term_mirror(observation.term, joints)

    return Mirror.joined(
        of(observation)
        for observation in contract.observations
        for _ in range(observation.history if history else 1)
    )


class TiedWeights:
    """Makes MLPs equivariant: for a mirrored input, they give the mirrored output.

    Each hidden unit has a twin in the layer's other half. The weights start as their own mirror
    image, and stay so because their gradients are made so too. The networks remain plain MLPs.
    """

    def __init__(self) -> None:
        self._images: dict[Tensor, Callable[[Tensor], Tensor]] = {}

    def add(self, network: torch.nn.Module, inputs: Mirror, outputs: Mirror) -> None:
        """Make a new network equivariant. Its hidden layers must have even widths."""
        layers = [each for each in network.modules() if isinstance(each, torch.nn.Linear)]
        hidden = [Mirror.swapping(*[1] * (layer.out_features // 2)) for layer in layers[:-1]]
        for layer, (before, after) in zip(
            layers, pairwise([inputs, *hidden, outputs]), strict=True
        ):
            self.add_parameter(layer.weight, after, before)
            self.add_parameter(layer.bias, after)

    @torch.no_grad()
    def add_parameter(self, parameter: Tensor, *mirrors: Mirror) -> None:
        """Make a parameter its own image under these mirrors, one for each of its axes."""
        numbered = torch.arange(parameter.numel()).view_as(parameter)
        source = numbered[np.ix_(*(mirror.source for mirror in mirrors))].to(parameter.device)
        sign = torch.tensor(np.prod(np.broadcast_arrays(*np.ix_(*(m.sign for m in mirrors))), 0))
        self._images[parameter] = image = partial(_image, source, sign.to(parameter))
        parameter.copy_(parameter.where(numbered.to(source) < source, image(parameter)))
        parameter.copy_((parameter + image(parameter)) / 2)  # what is its own negative becomes 0

    def keep(self) -> bool:
        """Keep the weights tied from now on, unless loaded ones have untied them."""
        if not all(p.allclose(image(p), atol=1e-3) for p, image in self._images.items()):
            return False
        for parameter, image in self._images.items():
            parameter.register_hook(partial(_symmetric_part, image))
        return bool(self._images)


def _image(source: Tensor, sign: Tensor, values: Tensor) -> Tensor:
    return values.take(source) * sign


def _symmetric_part(image: Callable[[Tensor], Tensor], values: Tensor) -> Tensor:
    return (values + image(values)) / 2

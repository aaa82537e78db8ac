"""Keeping commands off the end stops. The controller and the trainer share this."""

from atlas_core.arrays import Array, namespace_of

MARGIN = 0.05  # rad before an end stop, over which a push towards it fades to nothing


def push_allowed(push: Array, position: Array, lower: Array, upper: Array, peak: Array) -> Array:
    """The part of a commanded torque (N·m) that may act on a joint at this position.

    RL policies aim beyond a joint's range on purpose, to get torque. So the torque is limited
    and the target is not.
    """
    xp = namespace_of(push)
    zero = xp.zeros_like(push)
    upward = peak * xp.maximum((upper - position) / MARGIN, zero)
    downward = peak * xp.minimum((lower - position) / MARGIN, zero)
    return xp.minimum(xp.maximum(push, downward), upward)

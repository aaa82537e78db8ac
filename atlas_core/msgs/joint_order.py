"""Joints go by name. This puts a message's columns in the robot's order."""

from dataclasses import replace

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.types import JointState


def arranged(values: Floats, names: tuple[str, ...], wanted: tuple[str, ...]) -> Floats:
    """`values` has a column for each of `names`. A wanted joint that it lacks is not-a-number."""
    if names == wanted:
        return values
    columns = {name: column for column, name in enumerate(names)}
    padded = np.concatenate([values, np.full((*values.shape[:-1], 1), np.nan)], axis=-1)
    return padded[..., [columns.get(name, -1) for name in wanted]]


def arranged_state(state: JointState, wanted: tuple[str, ...]) -> JointState:
    """The joint state with its joints in the order of `wanted`."""
    if state.names == wanted:
        return state
    rows = arranged(np.array([state.position, state.velocity, state.torque]), state.names, wanted)
    return replace(state, names=wanted, position=rows[0], velocity=rows[1], torque=rows[2])

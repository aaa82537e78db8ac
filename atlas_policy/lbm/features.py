"""Converts between dataset rows and the model's features, for both training and inference.

Everything is expressed in `heading` as it was at the observation. A commanded position is an offset
from the measured one. An orientation is the first two columns of its matrix, which is the 6D
representation (Zhou et al., 2019). In joint space, a limb's targets are offsets from its angles.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.msgs.command_columns import Columns
from atlas_core.rotations import in_heading_frame, rotate_about_z
from atlas_policy.lbm.contract import Embodiment

FINISHED = "finished"  # the last feature of an action
OFFSET = ".offset"  # ends the name of a relative joint's feature
POSE_FEATURES = 9


class FeatureCodec:
    """Encodes one embodiment in the feature layout that all of a model's embodiments share.

    Features that this embodiment lacks are zero, and masked.
    """

    def __init__(self, own: Embodiment, every: Sequence[Embodiment]) -> None:
        self._state, self._action = Columns(own.state), Columns(own.action)
        states = _union(_names(Columns(each.state)) for each in every)
        actions = [*_union(_action_names(each) for each in every), FINISHED]
        self._to_state = [states.index(name) for name in _names(self._state)]
        self._to_action = [actions.index(name) for name in (*_action_names(own), FINISHED)]
        self.state_mask = np.isin(range(len(states)), self._to_state).astype(np.float32)
        self.action_mask = np.isin(range(len(actions)), self._to_action).astype(np.float32)
        parts = {part for each in every for part in Columns(each.action).poses}
        self.offsets = offsets = np.char.endswith(actions, OFFSET)
        self.positions = offsets | np.isin(actions, [f"{p}.{i}" for p in parts for i in range(3)])
        poses = [f"{part}.{i}" for part in parts for i in range(POSE_FEATURES)]
        self.smooth = offsets | np.isin(actions, poses)
        self._relative = [own.action.index(name) for name in own.relative]
        self._measured = [own.state.index(name) for name in own.relative]
        self.commanded_places, self.rate = [*self._action.places, *self._relative], own.rate

    def encode_state(self, state: Floats) -> Floats:
        origin, yaw = self._heading(state)
        features = np.zeros_like(self.state_mask)
        origins = dict.fromkeys(self._state.poses, origin)
        features[self._to_state] = _encode(self._state, state[None], origins, yaw)[0]
        return features

    def encode_actions(self, commands: Floats, finished: Floats, state: Floats) -> Floats:
        """Encode commands relative to `state`, with `finished` as the last feature."""
        commands = commands.copy()
        commands[:, self._relative] -= state[self._measured]
        encoded = _encode(self._action, commands, self._origins(state), self._heading(state)[1])
        features = np.zeros((len(commands), len(self.action_mask)), np.float32)
        features[:, self._to_action] = np.c_[encoded, finished]
        return features

    def decode_actions(self, features: Floats, state: Floats) -> tuple[Floats, Floats]:
        """Invert `encode_actions`, and return the commands and `finished`."""
        columns, yaw, origins = self._action, self._heading(state)[1], self._origins(state)
        own = features[:, self._to_action].astype(float)
        commands = np.empty((len(own), len(columns.names)))
        for i, (part, span) in enumerate(columns.poses.items()):
            offset, x, y = np.split(own[:, POSE_FEATURES * i :][:, :POSE_FEATURES], 3, axis=1)
            position = origins[part] + in_heading_frame(offset, -yaw)
            commands[:, span] = np.c_[position, rotate_about_z(_quaternions(x, y), yaw)]
        commands[:, list(columns.scalars.values())] = own[:, POSE_FEATURES * len(origins) : -1]
        commands[:, self._relative] += state[self._measured]
        return commands, own[:, -1]

    def _heading(self, state: Floats) -> tuple[Floats, Floats]:
        x, y, yaw = state[self._state.frame] if len(self._state.frame) == 3 else (0, 0, 0)
        return np.array([x, y, 0.0]), np.array(yaw, float)

    def _origins(self, state: Floats) -> dict[str, Floats]:
        measured = {part: state[span][:3] for part, span in self._state.poses.items()}
        return {part: measured.get(part, self._heading(state)[0]) for part in self._action.poses}


def _names(columns: Columns) -> list[str]:
    poses = [f"{part}.{i}" for part in columns.poses for i in range(POSE_FEATURES)]
    return [*poses, *columns.scalars]


def _action_names(embodiment: Embodiment) -> list[str]:
    names = _names(Columns(embodiment.action))
    return [name + OFFSET if name in embodiment.relative else name for name in names]


def _union(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _encode(columns: Columns, rows: Floats, origins: dict[str, Floats], yaw: Floats) -> Floats:
    blocks = []
    for part, span in columns.poses.items():
        w, x, y, z = rotate_about_z(rows[:, span][:, 3:], -yaw).T
        first = 1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)
        second = 2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)
        blocks += [in_heading_frame(rows[:, span][:, :3] - origins[part], yaw), *first, *second]
    return np.column_stack([*blocks, rows[:, list(columns.scalars.values())]])


def _quaternions(x: Floats, y: Floats) -> Floats:
    """Convert approximate x and y axes to quaternions, by the best conditioned row of 4·q·qᵀ."""
    x = _unit(x)
    z = _unit(np.cross(x, y))
    (a, d, g), (b, e, h), (c, f, i) = x.T, np.cross(z, x).T, z.T
    outer = np.array(
        [
            [1 + a + e + i, h - f, c - g, d - b],
            [h - f, 1 + a - e - i, b + d, c + g],
            [c - g, b + d, 1 - a + e - i, f + h],
            [d - b, c + g, f + h, 1 - a - e + i],
        ]
    ).transpose(2, 0, 1)
    return _unit(outer[np.arange(len(x)), outer.diagonal(axis1=1, axis2=2).argmax(1)])


def _unit(rows: Floats) -> Floats:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)

"""The task-space command as a row of numbers, as datasets hold it and an LBM gives it.

Columns go by name: `left_hand.x` to `left_hand.qz` for a pose in `odom`, a joint's name for its
angle, and `base.forward`, `base.sideways`, `base.turn` and `base.height` in place of the feet.
A row of what was measured has the same columns, and then `heading.x`, `heading.y`, `heading.yaw`.
"""

from collections.abc import Sequence

POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")
BASE = ("base.forward", "base.sideways", "base.turn", "base.height")
FRAME = ("heading.x", "heading.y", "heading.yaw")


class Columns:
    """Where things are in a row with these names."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names = tuple(names)
        starts = {name.removesuffix(".x"): i for i, name in enumerate(names)}
        self.poses = {
            part: slice(i, i + len(POSE))
            for part, i in starts.items()
            if names[i : i + len(POSE)] == tuple(f"{part}.{axis}" for axis in POSE)
        }
        self.places = [span.start + axis for span in self.poses.values() for axis in range(3)]
        posed = {f"{part}.{axis}" for part in self.poses for axis in POSE}
        self.scalars = {name: i for i, name in enumerate(names) if name not in (*posed, *FRAME)}
        self.joints = {name: i for name, i in self.scalars.items() if name not in BASE}
        self.base = [names.index(name) for name in BASE if name in names]
        self.frame = [names.index(name) for name in FRAME if name in names]

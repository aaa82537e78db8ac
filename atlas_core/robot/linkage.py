"""How a robot's mimic joints and closed loops follow its other joints."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.robot.urdf import Urdf


class Linkage:
    """The kinematic constraints among a model's joints. A pose has an entry for each joint."""

    def __init__(self, urdf: Urdf, path: Path) -> None:
        self._urdf, joints = urdf, list(urdf.joints)
        self._gears, self._offsets = np.eye(len(joints)), np.zeros(len(joints))
        for name, mimic in urdf.mimics.items():
            row = joints.index(name)
            self._gears[row, row], self._offsets[row] = 0, mimic.offset
            self._gears[row, joints.index(mimic.leader)] = mimic.multiplier
        slack = {name for name in urdf.passive if not urdf.joints[name].stiffness}
        looped = {name for loop in urdf.loops for name in loop if name not in urdf.mimics}
        self.dependent = looped & slack | urdf.mimics.keys()  # the joints that others place
        self._rigid = looped - (urdf.passive - slack)  # the joints of loops that have no spring
        self.loops = None
        if looped:
            from atlas_core.robot.loops import Loops  # a URDF needs no MuJoCo
            from atlas_core.robot.specs import read_mjcf

            model = read_mjcf(path)[0].compile()
            balls = {name for name in looped if len(model.joint(name).qpos0) > 1}
            self.loops = Loops(model, joints, sorted(looped & slack | balls))

    def closed(self, pose: Floats) -> Floats:
        """Return the pose with the dependent joints where the others put them."""
        pose = self._gears @ pose + self._offsets
        return self._gears @ self.loops.closed(pose) + self._offsets if self.loops else pose

    def completed(self, poses: Floats, missing: Collection[str]) -> Floats:
        """Return a motion's poses with each `missing` joint where its linkage puts it, if any does.

        A loop's motor is found from its passive joints as well as the other way round.
        """
        is_mimic = np.isin(list(self._urdf.joints), list(self._urdf.mimics.keys() & missing))

        def geared(poses: Floats) -> Floats:
            return np.where(is_mimic, poses @ self._gears.T + self._offsets, poses)

        if self.loops and (solved := self._rigid.intersection(missing)):
            loops = self.loops.solving_for(solved)
            poses = np.array([loops.closed(pose, onwards=True) for pose in geared(poses)])
        return geared(poses)

    def followed(self, position: Floats, velocity: Floats) -> tuple[Floats, Floats]:
        """Return a state with its dependent joints filled in. Call it for each state in turn."""
        if self.loops:
            position = self.loops.closed(self._gears @ position + self._offsets, onwards=True)
        position = self._gears @ position + self._offsets
        return position, self.coupling(position) @ velocity

    def coupling(self, pose: Floats) -> Floats:
        """Return G of q̇ = G q̇ near a closed pose. A dependent joint's column is zero."""
        return self._gears @ self.loops.coupling(pose) @ self._gears if self.loops else self._gears

    def ranges(self) -> tuple[Floats, Floats]:
        """Return the joints' lower and upper limits. A leader stops where its mimic joints do."""
        limits = {name: (j.lower, j.upper) for name, j in self._urdf.joints.items()}
        for name, mimic in self._urdf.mimics.items():
            if mimic.multiplier:
                low, high = sorted((end - mimic.offset) / mimic.multiplier for end in limits[name])
                low, high = max(low, limits[mimic.leader][0]), min(high, limits[mimic.leader][1])
                if low < high:  # else the mimic joint's range is only a placeholder
                    limits[mimic.leader] = low, high
        lower, upper = np.array(list(limits.values())).T.copy()
        return lower, upper

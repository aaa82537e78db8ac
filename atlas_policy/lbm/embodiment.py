"""Checks an embodiment against a robot, and measures its columns there."""

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.command_columns import BASE, FRAME, POSE, Columns
from atlas_core.msgs.task_command import CommandSender, Proprioception, at_rest, overheard_joints
from atlas_core.robot import Robot
from atlas_policy.lbm.contract import Embodiment

MAX_OVERSHOOT = 1.0  # rad beyond a joint's range; a finger that squeezes stays within this


def check_embodiment(embodiment: Embodiment, robot: Robot) -> None:
    """Refuse cameras and columns that the robot does not have."""
    for name in (name for name in embodiment.cameras if name not in robot.file.cameras):
        raise AtlasError(unknown("camera", name, robot.file.cameras))
    poses = [[f"{part}.{axis}" for axis in POSE] for part in robot.target_frames]
    groups = [*poses, *[list(BASE)] * robot.file.floating]
    for names, own in ((embodiment.state, [*groups, list(FRAME)]), (embodiment.action, groups)):
        grouped = {name for group in own for name in group}
        for name in (name for name in names if name not in (*robot.joints, *grouped)):
            raise AtlasError(unknown("joint", name, robot.joints))
        for group in (group for group in own if set(group) & set(names)):
            start = names.index(group[0]) if group[0] in names else 0
            if list(names[start : start + len(group)]) != group:
                raise AtlasError(f"these columns go together, in this order: {', '.join(group)}")
    for name in (name for name in embodiment.action if name in robot.urdf.passive):
        raise AtlasError(f"{name} has no drive, so it takes no action")


def check_reach(columns: Columns, rows: Floats, robot: Robot) -> None:
    """Refuse angles far outside their joints' ranges, as they are in the wrong unit."""
    joints, angles = robot.indices(columns.joints), rows[:, list(columns.joints.values())]
    beyond = np.maximum(robot.lower[joints] - angles, angles - robot.upper[joints])
    if beyond.max(initial=0) > MAX_OVERSHOOT:
        row, column = np.unravel_index(beyond.argmax(), beyond.shape)
        joint = joints[column]
        raise AtlasError(
            f"{robot.joints[joint]} would be at {angles[row, column]:.3g} rad, and its range is "
            f"{robot.lower[joint]:.3g} to {robot.upper[joint]:.3g}; is its unit mapped?"
        )


class EmbodimentSensors:
    """Measures an embodiment's state, and the action that would leave the robot as it is."""

    def __init__(self, embodiment: Embodiment, robot: Robot, bus: Bus) -> None:
        names = dict.fromkeys([*embodiment.action, *embodiment.state])
        self._action = Columns(embodiment.action)
        self._sensors = Proprioception(robot, Columns([n for n in names if n not in FRAME]), bus)
        self._state = [self._sensors.names.index(name) for name in embodiment.state]
        self.listen = self._sensors.listen

    def state(self) -> Floats | None:
        return None if (row := self._sensors.row()) is None else row[self._state]

    def resting_action(self) -> Floats | None:
        return None if (row := self._sensors.row()) is None else at_rest(self._action, row)


class EmbodimentPort:
    """An embodiment on the bus: its sensors, its targets, and the behavior that follows those."""

    def __init__(self, embodiment: Embodiment, behavior: str, robot: Robot, bus: Bus) -> None:
        self.embodiment, self.behavior = embodiment, behavior
        self.columns = Columns(embodiment.action)
        self.sensors = EmbodimentSensors(embodiment, robot, bus)
        self.send = CommandSender(self.columns, bus)
        self._joint_targets, self._grip = bus.reader(topics.JOINT_TARGETS), dict[int, float]()

    def track_grip(self, *, reset: bool) -> None:
        """Remember the joints' last targets. Starting from their measured angles would let go."""
        self._grip |= overheard_joints(self.columns, self._joint_targets)
        if reset:
            self._grip.clear()

    def first_action(self) -> Floats | None:
        """The action that leaves the robot as it is, grip and all."""
        if (action := self.sensors.resting_action()) is not None:
            action[list(self._grip)] = list(self._grip.values())
        return action

"""A robot: its model and its YAML file, resolved into one row of figures for each joint."""

import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TypeVar

import numpy as np

from atlas_core import CONFIGURATIONS
from atlas_core.arrays import Floats, Indices
from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.robot.file import BUILT_IN, Actuator, read_robot_file
from atlas_core.robot.linkage import Linkage
from atlas_core.robot.urdf import Urdf

RATED_AMBIENT = 25.0  # °C of the air in which continuous torque is rated
GRAVITY = 9.81  # m/s²
# Stands in for a passive joint's drive, so that the ratios of its figures are defined.
NO_DRIVE = Actuator(peak_torque=1.0, no_load_speed=1000.0)

T = TypeVar("T")


class Robot:
    """A loaded robot. Each array has an entry for each of `joints`, in the robot file's units.

    A joint that is `passive` is sensed like any other, but it has no gains and no drive.
    """

    def __init__(self, source: str | Path) -> None:
        """Load a robot file, or the built-in configuration of that name."""
        named = BUILT_IN / f"{source}.yaml" if source in CONFIGURATIONS else source
        self.path = Path(os.path.expanduser(named))
        self.file = read_robot_file(self.path)
        self.urdf = Urdf(self.file.model, self.file.model_arguments, self.file.imu.frame)
        with naming(self.path):
            self.urdf.lock(self.file.locked_joints)
        self.joints = tuple(self.urdf.joints)
        self.period = 1.0 / self.file.rate
        self._index = {name: i for i, name in enumerate(self.joints)}
        with naming(f"{self.path}: passive_joints"):
            self.urdf.passive.update(self.matching(self.file.passive_joints))
        self.passive = np.isin(self.joints, list(self.urdf.passive))
        self.linkage = Linkage(self.urdf, self.file.model)
        self.lower, self.upper = self.linkage.ranges()
        self.continuous = np.isinf(self.upper)
        self.target_frames: dict[str, str] = self.file.targets.model_dump(exclude_none=True)
        with naming(self.path):
            self.urdf.add_frames(self.file.frames)
            self.urdf.add_soles(self.file.soles)
            self._resolve_actuators()
            self.groups = self._resolve_groups()
            self.poses = {name: self._resolve_pose(name) for name in ["home", *self.file.poses]}
            self._check_frames()
        self.home = self.poses["home"]
        feet = self.file.feet if self.file.floating else []
        above_feet = {joint for foot in feet for joint in self.urdf.joints_moving(foot)}
        self.leg_joints = [name for name in self.joints if name in above_feet]
        hands = [*self.file.hands, *(f for k, f in self.target_frames.items() if "hand" in k)]
        in_hands = {joint for hand in hands for joint in self.joints_below(hand)}
        self.finger_joints = [name for name in self.joints if name in in_hands]
        self.limbs = ~np.isin(self.joints, self.finger_joints)  # a mask of all other joints
        # With every joint at zero. See `atlas_core.robot.imu` for an IMU that joints move.
        self.imu_position, self.imu_rotation = self.urdf.placement(self.file.imu.frame)

    def indices(self, names: Iterable[str]) -> Indices:
        try:
            return np.array([self._index[name] for name in names], dtype=np.intp)
        except KeyError as error:
            raise AtlasError(unknown("joint", error.args[0], self.joints)) from None

    def matching(self, patterns: Iterable[str]) -> list[str]:
        """The joints that fit any of the shell-style patterns, in the model's order."""
        found = self.by_joint(dict.fromkeys(patterns))
        return [name for name in self.joints if name in found]

    def by_joint(self, table: Mapping[str, T]) -> dict[str, T]:
        """Expand a table whose keys are patterns. Later rows win; each must fit some joint."""
        expanded: dict[str, T] = {}
        for pattern, value in table.items():
            names = [name for name in self.joints if fnmatchcase(name, pattern)]
            if not names:
                raise AtlasError(unknown("joint", pattern, self.joints))
            expanded |= dict.fromkeys(names, value)
        return expanded

    def groups_of(self, names: Iterable[str]) -> tuple[str, ...]:
        """The groups that have any of these joints."""
        joints = set(self.indices(names))
        return tuple(group for group, members in self.groups.items() if joints & set(members))

    def joints_below(self, link: str) -> list[str]:
        """The joints that a link carries, such as the fingers of a hand."""
        urdf = self.urdf
        carried = [other for other in urdf.links if link in urdf.links_above(other)]
        below = {joint for other in carried for joint in urdf.joints_above(other)}
        return [name for name in self.joints if name in below - set(urdf.joints_above(link))]

    def check_links(self, links: Iterable[str]) -> None:
        """Refuse a name that is not one of the robot's links."""
        for link in links:
            if link not in self.urdf.links:
                raise AtlasError(unknown("link", link, self.urdf.links))

    def is_carried_by(self, groups: Iterable[str]) -> bool:
        """Whether whatever drives these groups has to keep the robot up."""
        return self.file.floating and set(self.groups_of(self.leg_joints)) <= set(groups)

    def posed(self, angles: Mapping[str, float], others: Floats | None = None) -> Floats:
        """Joint positions from a table of patterns; the rest are as in `others`, or zero."""
        pose = np.zeros(len(self.joints)) if others is None else others.copy()
        named = self.by_joint(angles)
        pose[self.indices(named)] = list(named.values())
        return pose

    def _resolve_actuators(self) -> None:
        rows, defaults = self.by_joint(self.file.joints), self.by_joint(self.file.model_defaults)
        actuators: list[Actuator] = []
        for name in self.joints:
            if name in self.urdf.passive:
                actuators.append(NO_DRIVE)
                continue
            if name not in rows:
                raise AtlasError(f"no row under 'joints' covers the joint '{name}'")
            if rows[name].actuator not in self.file.actuators:
                raise AtlasError(unknown("actuator", rows[name].actuator, self.file.actuators))
            actuators.append(self.file.actuators[rows[name].actuator])

        def column(field: str, *, required: bool = False) -> Floats:
            values = []
            for (name, joint), actuator in zip(self.urdf.joints.items(), actuators, strict=True):
                if (value := getattr(actuator, field)) is None:
                    value = getattr(joint, field)
                    if not 0 < value < np.inf and actuator is not NO_DRIVE:
                        value = getattr(defaults.get(name), field, value)
                values.append(value)
                if required and not 0 < value < np.inf:
                    raise AtlasError(f"neither the model nor the actuator gives '{name}' a {field}")
            return np.array(values, dtype=float)

        gains = {n: (row.kp, row.kd) for n, row in rows.items() if n not in self.urdf.passive}
        self.actuator_types = [rows[name].actuator if name in gains else "" for name in self.joints]
        self.kp, self.kd = np.array([gains.get(name, (0.0, 0.0)) for name in self.joints]).T.copy()
        self.peak_torque = column("peak_torque", required=True)
        self.no_load_speed = column("no_load_speed", required=True)
        self.corner_speed = column("corner_ratio") * self.no_load_speed
        self.continuous_torque = column("continuous_ratio") * self.peak_torque
        self.armature = column("armature")
        self.friction = column("friction")
        self.damping = column("damping")
        self.load_friction = column("load_friction")
        self.torque_constant_ratio = column("torque_constant_ratio")
        self.thermal_time = column("thermal_time")
        self.max_temperature = column("max_temperature")
        if (self.max_temperature <= self.file.ambient_temperature).any():
            raise AtlasError("ambient_temperature must be below every actuator's max_temperature")

    def _resolve_groups(self) -> dict[str, Indices]:
        groups = {name: self.matching(patterns) for name, patterns in self.file.groups.items()}
        for joint in self.joints:
            owners = [name for name, members in groups.items() if joint in members]
            if len(owners) > 1 or not (owners or joint in self.urdf.passive):
                raise AtlasError(
                    f"the joint '{joint}' must be in exactly one group, "
                    f"and is in {' and '.join(owners) or 'none'}"
                )
        return {name: self.indices(members) for name, members in groups.items() if members}

    def _resolve_pose(self, name: str) -> Floats:
        if name not in self.file.poses:
            raise AtlasError(f"'poses' needs a pose named '{name}'")
        pose = self.posed(self.file.poses[name], self.posed(self.file.poses["home"]))
        for (joint, figures), angle in zip(self.urdf.joints.items(), pose, strict=True):
            low, high = figures.lower, figures.upper
            if not low <= angle <= high and joint not in self.urdf.passive:
                raise AtlasError(
                    f"pose '{name}' has '{joint}' at {angle:g}, outside {low:g} to {high:g}"
                )
        return self.linkage.closed(np.clip(pose, self.lower, self.upper))

    def _check_frames(self) -> None:
        sensors = [camera.frame for camera in self.file.cameras.values()]
        sensors += [sensor.frame for sensor in self.file.range_sensors.values()]
        limbs = [*self.file.feet, *self.file.hands, *self.target_frames.values()]
        self.check_links([self.file.imu.frame, *limbs, *sensors])
        if self.file.floating and not self.file.feet:
            raise AtlasError("a floating robot needs 'feet': the links that it stands on")

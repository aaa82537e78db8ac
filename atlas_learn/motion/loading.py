"""Loads a reference motion from a BVH clip, an animation, a robot's motion or a log."""

import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, missing_extra, naming
from atlas_core.files import check_file
from atlas_core.msgs.joint_order import arranged
from atlas_core.robot import Robot
from atlas_data.motion import Motion, read_motion
from atlas_data.motion.animation import read_animation
from atlas_data.motion.bvh import read_bvh
from atlas_data.motion.file import MAX_MOTION_BYTES, ZIP_MAGIC, read_arrays
from atlas_data.motion.retargeted import read_retargeted
from atlas_learn.motion.editing import at_origin, trimmed, with_contacts
from atlas_learn.motion.grounding import (
    MAX_OFFSET,
    check_quaternion_order,
    clearances,
    grounded,
    lowered,
    standing_in_place,
    usual_clearance,
)
from atlas_learn.motion.keyframes.interpolation import animate
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.conventions import Overrides, check_unbroken, interpret
from atlas_learn.motion.mocap.from_robot import as_human_motion
from atlas_learn.motion.mocap.retargeter import Progress, Retargeter
from atlas_learn.motion.signals import resampled, sample_times, smoothed
from atlas_learn.motion.source_robot import (
    G1_SKELETON,
    assign_joints,
    needed_joints,
    with_all_joints,
)

RATES = 5, 1000  # Hz, of a retargeted motion
NOISE = 0.015  # s; captured motion is smoothed over this
MAGIC = {ZIP_MAGIC: "motion", b"\x89MCAP": "flight log", b"HIERARCHY": "bvh"}
SUFFIXES = {".npz": "motion", ".yaml": "animation", ".yml": "animation"}
SUFFIXES |= {
    ".mcap": "flight log",
    ".db3": "flight log",
    ".csv": "retargeted",
    ".pkl": "retargeted",
}
LFS_POINTER = b"version https://"
UNREAD = (".fbx", ".c3d", ".glb", ".gltf", ".amc", ".asf", ".dae", ".npy")

Found = tuple[Motion, dict[str, Any]]  # and what was worked out about its source


def load_reference(
    path: Path,
    robot: Robot,
    *,
    start: float | None = None,
    end: float | None = None,
    rate: float | None = None,
    source_robot: str | None = None,
) -> Motion:
    """Read a file of any kind as a motion for this robot, from `start` to `end` seconds.

    `rate` (Hz) and `source_robot` say what another tool's file may leave out.
    """
    given = Overrides(frame_time=rate and 1 / rate)
    return ReferenceLoader(Path(path), robot, start, end, given, source_robot=source_robot).run()[0]


@dataclass(frozen=True)
class ReferenceLoader:
    """Does what `load_reference` does, with overrides for BVH and a report on the source."""

    path: Path
    robot: Robot
    start: float | None = None  # s
    end: float | None = None
    given: Overrides = field(default_factory=Overrides)
    progress: Progress = field(default=lambda _: None)
    source_robot: str | None = None  # a configuration or a robot file

    def run(self) -> Found:
        """Return the motion, and what was inferred about its source."""
        kind = _kind(self.path)
        if kind != "bvh" and replace(self.given, frame_time=None) != Overrides():
            raise AtlasError(f"{self.path}: only BVH takes a unit, an up axis or joints")
        if kind not in ("bvh", "retargeted") and self.given.frame_time is not None:
            raise AtlasError(f"{self.path}: it keeps its own time, and takes no rate or frame time")
        if kind in ("bvh", "animation") and self.source_robot:
            raise AtlasError(f"{self.path}: it is not a robot's motion, so it has no source robot")
        readers = {"bvh": self._bvh, "animation": self._animation, "motion": self._motion}
        motion, found = (readers | {"retargeted": self._retargeted}).get(kind, self._log)()
        motion = replace(at_origin(motion), source=motion.source or self.path.name)
        return motion, {"kind": kind, **found}

    def _bvh(self) -> Found:
        clip = read_bvh(self.path)
        with naming(self.path):
            human, found = interpret(clip, self.given)
            times = np.arange(len(human.frames["chest"])) * found.frame_time
            wanted, rate = sample_times(times[-1], self.start, self.end), 1 / found.frame_time
            check_unbroken(human, times, wanted)
            human = human.filtered(lambda raw: resampled(smoothed(raw, NOISE, rate), times, wanted))
            retargeter = Retargeter(human, KinematicModel(self.robot), self.progress)
            return retargeter.motion(), {**asdict(found), "scale": retargeter.targets.scale}

    def _animation(self) -> Found:
        animation = read_animation(self.path)
        make = animate
        if animation.rehearsed:
            try:
                from atlas_learn.motion.keyframes.rehearsal import rehearse as make
            except ModuleNotFoundError:
                raise missing_extra("rehearsing", "train") from None
        with naming(self.path):
            return trimmed(make(animation, KinematicModel(self.robot)), self.start, self.end), {}

    def _motion(self) -> Found:
        motion = read_motion(self.path)
        with naming(self.path):
            maker = self._maker_of(motion)
            motion = _as(trimmed(motion, self.start, self.end), maker)
            return self._for_the_robot(motion, maker), {}

    def _retargeted(self) -> Found:
        source, frame_time = read_retargeted(self.path), self.given.frame_time
        with naming(self.path):
            rate = source.rate if frame_time is None else frame_time and round(1 / frame_time, 6)
            if rate is None:
                raise AtlasError(
                    "it does not say its frames a second; give them with --motion-rate, or "
                    "`motion_rate` in a recipe. LAFAN1's files have 30"
                )
            if not RATES[0] <= rate <= RATES[1]:
                raise AtlasError(f"a rate of {rate:g} Hz is outside {RATES[0]} to {RATES[1]}")
            motion, maker = assign_joints(source, rate, self._makers())
            check_quaternion_order(motion, maker)
            motion = trimmed(motion, self.start, self.end)
            found: dict[str, Any] = {"rate": rate, "made_for": maker.robot.file.name}
            if maker.robot.path.resolve() != self.robot.path.resolve():
                return self._fitted(motion, maker), found
            on_floor = grounded(motion, maker)
            shift = np.abs(on_floor.base_position - motion.base_position).max()
            return on_floor, found | {"height_shift": float(shift)}

    def _log(self) -> Found:
        from atlas_data.flight_log.rosbag import open_log  # its libraries are slow to import
        from atlas_learn.motion.from_flight_log import logged_motion

        log = open_log(self.path, self.progress)
        with naming(self.path):
            motion, base_from = logged_motion(log, self.start, self.end)
            maker, kinematics = self._maker_of(motion), KinematicModel(self.robot)
            motion = _as(motion, maker)
            if self.robot.file.floating and not base_from:
                motion, base_from = standing_in_place(motion, KinematicModel(maker)), "the feet"
            motion = self._for_the_robot(motion, maker)
            found: dict[str, Any] = {"base_from": base_from}
            if kinematics.floating and abs(usual_clearance(motion, kinematics)) > MAX_OFFSET:
                shift = clearances(motion, kinematics).min()  # it hung on a hoist
                motion, found["height_shift"] = lowered(motion, shift), abs(float(shift))
            return with_contacts(motion, kinematics), found

    def _makers(self, configuration: str = "") -> Iterator[Robot]:
        """The robots that a motion may have been made for, the likeliest first."""
        if self.source_robot:
            yield Robot(self.source_robot)
            return
        yield self.robot
        if configuration in CONFIGURATIONS:
            yield Robot(configuration)
        yield Robot(G1_SKELETON)

    def _maker_of(self, motion: Motion) -> Robot:
        """A bag, which names no robot, may lack some joints and have those of other things."""
        joints = set(motion.joints)
        for maker in self._makers(motion.configuration):
            covered = joints >= needed_joints(maker)
            if joints == set(maker.joints) or (covered and not motion.robot):
                return maker
        raise AtlasError(
            f"made for '{motion.robot or 'another robot'}', whose joints are not those of "
            f"{self.source_robot or self.robot.path}; name that robot's file with --source-robot"
        )

    def _for_the_robot(self, motion: Motion, maker: Robot) -> Motion:
        is_ours = maker.path.resolve() == self.robot.path.resolve()
        return motion if is_ours else self._fitted(motion, KinematicModel(maker))

    def _fitted(self, motion: Motion, maker: KinematicModel) -> Motion:
        """Retarget another robot's motion, as if it were a person's."""
        times = np.arange(motion.frames) / motion.rate
        wanted = sample_times(motion.duration)
        human = as_human_motion(motion, maker)
        human = human.filtered(lambda values: resampled(values, times, wanted))
        retargeter = Retargeter(human, KinematicModel(self.robot), self.progress)
        fitted = retargeter.motion()
        copied = [name for name in retargeter.untouched if name in motion.joints]  # such as fingers
        angles = arranged(motion.joint_position, motion.joints, tuple(copied))
        fitted.joint_position[:, self.robot.indices(copied)] = resampled(angles, times, wanted)
        angles = self.robot.linkage.completed(fitted.joint_position, self.robot.urdf.mimics)
        return replace(fitted, joint_position=angles)


def _as(motion: Motion, robot: Robot) -> Motion:
    """Relabel a motion for a robot that has its joints, in its order."""
    angles = with_all_joints(motion.joint_position, motion.joints, robot)
    if motion.joint_target is not None:
        targets = arranged(motion.joint_target, motion.joints, robot.joints)
        motion = replace(motion, joint_target=targets)
    motion = replace(motion, robot=robot.file.name, configuration=robot.file.configuration)
    return replace(motion, joints=robot.joints, joint_position=angles)


def _kind(path: Path) -> str:
    if path.is_dir():
        return "flight log"
    check_file(path, sys.maxsize)
    with path.open("rb") as file:
        head = file.read(16)
    for magic, kind in MAGIC.items():
        if head.startswith(magic):
            return _kind_of_arrays(path) if kind == "motion" else kind
    if head.startswith(LFS_POINTER):
        raise AtlasError(f"{path}, line 1: a Git LFS pointer; get its file with `git lfs pull`")
    if path.suffix.lower() in UNREAD:
        raise AtlasError(
            f"{path}: {path.suffix} is not a format that Atlas reads; export it as BVH"
        )
    return SUFFIXES.get(path.suffix.lower(), "bvh")


def _kind_of_arrays(path: Path) -> str:
    check_file(path, MAX_MOTION_BYTES)
    with naming(path):
        return "motion" if read_arrays(path, ["header"]) else "retargeted"

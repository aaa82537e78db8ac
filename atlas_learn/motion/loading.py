"""Loads a reference motion from a BVH clip, an animation, a motion file or a flight log."""

import sys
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
from atlas_data.motion.file import ZIP_MAGIC
from atlas_learn.motion.editing import at_origin, trimmed, with_contacts
from atlas_learn.motion.keyframes.interpolation import animate
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.mocap.conventions import Overrides, check_unbroken, interpret
from atlas_learn.motion.mocap.from_robot import as_human_motion
from atlas_learn.motion.mocap.retargeter import Progress, Retargeter
from atlas_learn.motion.signals import resampled, sample_times, smoothed

NOISE = 0.015  # s; captured motion is smoothed over this
MAGIC = {ZIP_MAGIC: "motion", b"\x89MCAP": "flight log", b"HIERARCHY": "bvh"}
SUFFIXES = {".npz": "motion", ".mcap": "flight log", ".yaml": "animation", ".yml": "animation"}
LFS_POINTER = b"version https://"
UNREAD = (".fbx", ".c3d", ".glb", ".gltf", ".amc", ".asf", ".dae", ".pkl", ".npy", ".csv")

Found = tuple[Motion, dict[str, Any]]  # and what was worked out about its source


def load_reference(
    path: Path, robot: Robot, *, start: float | None = None, end: float | None = None
) -> Motion:
    """Read a file of any kind as a motion for this robot, from `start` to `end` seconds."""
    return ReferenceLoader(Path(path), robot, start, end).run()[0]


@dataclass(frozen=True)
class ReferenceLoader:
    """Does what `load_reference` does, with overrides for BVH and a report on the source."""

    path: Path
    robot: Robot
    start: float | None = None  # s
    end: float | None = None
    given: Overrides = field(default_factory=Overrides)
    progress: Progress = field(default=lambda _: None)

    def run(self) -> Found:
        """Return the motion, and what was inferred about its source."""
        kind = _kind(self.path)
        if kind != "bvh" and self.given != Overrides():
            raise AtlasError(f"{self.path}: only BVH takes a frame time, unit, up axis or joints")
        readers = {"bvh": self._bvh, "animation": self._animation, "motion": self._motion}
        motion, found = readers.get(kind, self._log)()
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
            return self._for_the_robot(trimmed(motion, self.start, self.end)), {}

    def _log(self) -> Found:
        from atlas_data.flight_log.reader import FlightLog  # its libraries are slow to import
        from atlas_learn.motion.from_flight_log import logged_motion

        log = FlightLog(self.path, self.progress)
        with naming(self.path):
            motion, base_from = logged_motion(log, self.start, self.end)
            if self.robot.file.floating and not base_from:
                raise AtlasError("it has no odometry, so the base's motion is unknown")
            motion = self._for_the_robot(motion)
            return with_contacts(motion, KinematicModel(self.robot)), {"base_from": base_from}

    def _for_the_robot(self, motion: Motion) -> Motion:
        """A motion made for a built-in configuration can be fitted to any other robot."""
        if set(motion.joints) == set(self.robot.joints):
            return _as(motion, self.robot)
        maker = Robot(motion.configuration) if motion.configuration in CONFIGURATIONS else None
        if maker is None or set(motion.joints) != set(maker.joints):
            raise AtlasError(
                f"made for '{motion.robot}', whose joints are not those of {self.robot.path}"
            )
        times = np.arange(motion.frames) / motion.rate
        wanted = sample_times(motion.duration)
        human = as_human_motion(_as(motion, maker), KinematicModel(maker))
        human = human.filtered(lambda values: resampled(values, times, wanted))
        retargeter = Retargeter(human, KinematicModel(self.robot), self.progress)
        fitted = retargeter.motion()
        copied = [name for name in retargeter.untouched if name in motion.joints]  # such as fingers
        angles = arranged(motion.joint_position, motion.joints, tuple(copied))
        fitted.joint_position[:, self.robot.indices(copied)] = resampled(angles, times, wanted)
        return fitted


def _as(motion: Motion, robot: Robot) -> Motion:
    """Relabel a motion for a robot that has the same joints, in that robot's order."""
    angles = arranged(motion.joint_position, motion.joints, robot.joints)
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
            return kind
    if head.startswith(LFS_POINTER):
        raise AtlasError(f"{path}, line 1: a Git LFS pointer; get its file with `git lfs pull`")
    if path.suffix.lower() in UNREAD:
        raise AtlasError(
            f"{path}: {path.suffix} is not a format that Atlas reads; export it as BVH"
        )
    return SUFFIXES.get(path.suffix.lower(), "bvh")

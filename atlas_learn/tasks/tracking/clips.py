"""Loads a recipe's motions: its one reference, or its library at several speeds."""

import glob
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, naming
from atlas_core.robot import Robot
from atlas_data.motion import Motion
from atlas_learn import RATE
from atlas_learn.motion import load_reference
from atlas_learn.motion.kinematic_model import KinematicModel
from atlas_learn.motion.signals import runs
from atlas_learn.tasks.tracking.leads import check_streamable, with_leads
from atlas_learn.tasks.tracking.recipe import Recipe
from atlas_learn.tasks.tracking.reference import TrackingReference, prepare

MAX_FRAMES = 2_000_000  # of a library at all its speeds: 11 hours, and some GB
LEAP = 0.25  # s in the air, from which gravity sets a clip's speed
STANDING_TIME = 4.0  # s of the clip that every library gets, since a tracker waits so


def load_motion(recipe: Recipe, path: Path, robot: Robot) -> Motion:
    """Read one of a recipe's motions, for this robot."""
    (start, end), rate, maker = recipe.trim or (None, None), recipe.motion_rate, recipe.source_robot
    motion = load_reference(path, robot, start=start, end=end, rate=rate, source_robot=maker)
    if recipe.object and motion.object_pose is None:
        raise AtlasError(f"{path}: has no poses for the recipe's object")
    return motion


def as_played(motion: Motion, kinematics: KinematicModel) -> TrackingReference:
    """Prepare a motion with the leads that `atlas play` gives it."""
    return prepare(with_leads(motion, kinematics)[0], kinematics, 0, 0)


def load_library(recipe: Recipe, kinematics: KinematicModel) -> list[TrackingReference]:
    """Return a clip for each of the library's motions and speeds, after one of standing."""
    robot, count = kinematics.robot, round(STANDING_TIME * RATE)
    on_floor = dict.fromkeys(robot.file.feet, np.ones(count, bool))
    standing = kinematics.motion(np.tile(kinematics.home, (count, 1)), on_floor)
    clips = [prepare(standing, kinematics, 0, 0)]
    for path in _files(recipe.library):
        motion = load_motion(recipe, path, robot)
        with naming(path):
            check_streamable(motion, robot)
            for speed in [1.0] if _leaps(motion) else recipe.speeds:
                clips.append(as_played(replace(motion, rate=speed * motion.rate), kinematics))
        if sum(clip.frames for clip in clips) > MAX_FRAMES:
            raise AtlasError(f"library: at all its speeds, it has over {MAX_FRAMES:,} frames")
    return clips


def joined(clips: list[TrackingReference]) -> TrackingReference:
    """Lay clips end to end, as one reference that knows where each starts."""

    def rows(field: str) -> Floats:
        return np.concatenate([getattr(clip, field) for clip in clips])

    links = dict.fromkeys(link for clip in clips for link in clip.contacts)
    contacts = {
        link: np.concatenate([c.contacts.get(link, np.zeros(c.frames, bool)) for c in clips])
        for link in links
    }
    starts = np.cumsum([0, *(clip.frames for clip in clips[:-1])])
    tables: dict[str, Any] = {
        field: rows(field) for field in ("pose", "velocity", "limbs", "targets")
    }
    return replace(clips[0], **tables, contacts=contacts, starts=tuple(starts.tolist()))


def _files(entries: list[Path]) -> list[Path]:
    found: list[Path] = []
    for entry in entries:
        matches = [entry] if entry.exists() else map(Path, sorted(glob.glob(str(entry))))
        found += (new := list(matches))
        if not new:
            raise AtlasError(f"library: no file matches {entry}")
    return list(dict.fromkeys(found))


def _leaps(motion: Motion) -> bool:
    if not motion.contacts:
        return False
    flights = runs(~np.any(list(motion.contacts.values()), axis=0))
    return any(flight.stop - flight.start >= LEAP * motion.rate for flight in flights)

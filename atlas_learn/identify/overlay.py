"""Writes a fit as an overlay: a robot file that extends another with what was determined."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ruamel.yaml.comments import CommentedMap

from atlas_core.errors import AtlasError
from atlas_core.files import merged, parse, write_yaml
from atlas_core.robot import Robot
from atlas_core.robot.file import Actuator, RobotFile, lineage, parent_name
from atlas_learn.identify.drive import joints_by_actuator
from atlas_learn.identify.results import Identification

CORNER_RATIOS = (0.02, 0.98)


def write_overlay(path: Path, robot: Robot, result: Identification, kind: str | None) -> None:
    """Write the overlay. The parts of `result` are actuator types, or motors of this `kind`."""
    if path.resolve() in lineage(robot.path):
        raise AtlasError(f"the overlay would replace {path}, which it extends; change -o")
    drives = {part: params.determined for part, params in result.parts.items()}
    whole = _medians(list(drives.values())) if kind else drives.pop("")
    drives, latency = {kind: whole} if kind else drives, whole.get("latency")
    changes: dict[str, Any] = {} if latency is None else {"latency": round(latency, 6)}
    rows = {kind: _row(robot, kind, found) for kind, found in drives.items()}
    changes["actuators"] = {kind: _block_style(row) for kind, row in rows.items() if row}
    try:
        parse(RobotFile, merged(robot.file.model_dump(), changes), path)
    except AtlasError as error:
        raise AtlasError(f"the fit is not that of a drive, so it is not written: {error}") from None
    write_yaml(path, {"extends": parent_name(robot.path), **changes})


def _medians(motors: list[dict[str, float]]) -> dict[str, float]:
    names = {name for motor in motors for name in motor}
    return {name: float(np.median([m[name] for m in motors if name in m])) for name in names}


def _block_style(row: Mapping[str, float]) -> CommentedMap:
    ordered = CommentedMap({name: row[name] for name in Actuator.model_fields if name in row})
    ordered.fa.set_block_style()
    return ordered


def _row(robot: Robot, kind: str, found: Mapping[str, float]) -> dict[str, float]:
    row = {name: value for name, value in found.items() if name in Actuator.model_fields}
    peak = row.get("peak_torque") or robot.peak_torque[joints_by_actuator(robot)[kind]].max(
        initial=0
    )
    if "stall_torque" in found:
        row["corner_ratio"] = np.clip(1 - peak / found["stall_torque"], *CORNER_RATIOS)
    if "continuous_torque" in found:
        row["continuous_ratio"] = min(found["continuous_torque"] / peak, 1)
    return {name: round(float(f"{value:.4g}"), 7) for name, value in row.items()}

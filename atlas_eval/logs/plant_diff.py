"""Compares the low-level parameters of policies, simulators, robot files and running stacks."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from atlas_core import CONFIGURATIONS
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Range, read_yaml
from atlas_core.robot import Robot
from atlas_core.robot.plant_figures import plant_figures
from atlas_policy.library import load_behavior, shipped_records
from atlas_policy.policy import YAML_SUFFIXES
from atlas_policy.trained_plant import overlap, trained_ranges
from atlas_sim.model import model_figures
from atlas_sim.plant import build_model

SIMULATOR, STACK = "sim", "stack"
ROBOT_KEYS = {"extends", "model", "actuators"}  # which no behavior or contract has


@dataclass(frozen=True)
class ParameterDifference:
    """One parameter on which the sources disagree, with the joints that it concerns."""

    parameter: str
    joints: list[str]  # none, if it belongs to the whole robot
    values: dict[str, Range]  # by source; both ends are the same unless that is a policy


def read_sources(
    sources: Sequence[str], robot: str, ask_stack: Callable[[], Mapping[str, float]]
) -> dict[str, dict[str, Range]]:
    """Returns each source's parameters, as ranges by name.

    A policy or the simulator is loaded on `robot`, or else on the first robot among the sources.
    """
    robots = {source: Robot(source) for source in sources if _is_robot(source)}
    tables = {}
    for source in sources:
        if source == STACK:
            tables[source] = _exactly(ask_stack())
        elif source in robots:
            tables[source] = _exactly(plant_figures(robots[source]))
        else:
            host = Robot(robot) if robot else next(iter(robots.values()), None)
            host = host or Robot(_configuration_for(sources))
            if source == SIMULATOR:
                tables[source] = _exactly(_simulated(host))
            else:
                tables[source] = trained_ranges(load_behavior(source, host).policy, host)
    return tables


def differences(tables: Mapping[str, Mapping[str, Range]]) -> tuple[list[ParameterDifference], int]:
    """Returns the disagreements, and the number of parameters that two or more sources state."""
    joints: dict[tuple[str, tuple[tuple[str, Range], ...]], list[str]] = defaultdict(list)
    compared = 0
    for key in dict.fromkeys(key for table in tables.values() for key in table):
        values = {source: table[key] for source, table in tables.items() if key in table}
        compared += len(values) > 1
        if not overlap(*values.values()):
            joint, _, name = key.rpartition(".")
            joints[name, tuple(values.items())] += [joint] if joint else []
    found = [ParameterDifference(name, at, dict(values)) for (name, values), at in joints.items()]
    return found, compared


def _is_robot(source: str) -> bool:
    path, names = Path(source), [*CONFIGURATIONS, SIMULATOR, STACK, *shipped_records()]
    if source in names:
        return source in CONFIGURATIONS
    if not path.suffix:
        raise AtlasError(unknown("source", source, names))
    return path.suffix.lower() in YAML_SUFFIXES and bool(read_yaml(path).keys() & ROBOT_KEYS)


def _configuration_for(sources: Sequence[str]) -> str:
    records = [read_yaml(path) for name, path in shipped_records().items() if name in sources]
    wanted = [name for r in records for name in r.get("entry", {}).get("configurations", [])]
    return [*wanted, "biped"][0]


def _simulated(robot: Robot) -> dict[str, float]:
    latency = round(robot.file.latency / robot.period) * robot.period
    compiled = model_figures(build_model(robot, "flat"), robot)
    return plant_figures(robot) | compiled | {"latency": latency}


def _exactly(figures: Mapping[str, float]) -> dict[str, Range]:
    return {key: (float(f"{value:.7g}"),) * 2 for key, value in figures.items()}

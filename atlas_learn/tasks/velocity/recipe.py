"""The YAML file that describes a gait: its tables of observations, rewards, events and the rest.

The tables follow mjlab's. Figures are for the reference body of `atlas_sim.body_plan`.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from atlas_core import CONFIGURATIONS
from atlas_core.behavior import NAME_PATTERN
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import MAX_EXTENDS, R, Range, Record, Share, locate, merged, parse, read_yaml
from atlas_core.msgs.types import MODES
from atlas_learn import RATE
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.envs.terrain import TerrainConfig
from atlas_learn.rl.ppo_config import PpoConfig
from atlas_policy.contract import HeightScan, Observation

BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.yaml"))}
TABLES = ("observations", "rewards", "terminations", "events", "stages")  # a null removes a row


class Stepping(Record):
    """The stepping pattern to which a walker's MLP adds a residual."""

    period: float = Field(ge=0.2, le=3)  # s for a step with each leg
    height: PositiveFloat  # m by which a foot is lifted
    # m over the ground ahead of a swinging foot. With it, the pattern follows the height scan.
    clearance: PositiveFloat | None = None


class Balancing(Record):
    """The gains of the linear balancer to which a wheeled robot's MLP adds a residual."""

    # A wheel's target over its speed, in m/s at the rim.
    lean: float  # for a rad by which the mass is ahead of the axle
    pitch_rate: float  # for a rad/s
    excess: float  # for a m/s too fast
    lag: float  # for a m too far
    hold: float  # times as much again for the lag, and half that for the excess, at rest
    drag: float  # for a m/s, against friction
    max_excess: PositiveFloat  # m/s that it leans for
    steer: float  # of the error in the turn rate, on top of what the track implies
    # The inner leg's shortening, in m.
    bank_ahead: float  # of that which the wanted turn needs
    bank_now: float  # of that which the present turn needs
    roll: float  # for a rad
    roll_rate: float  # for a rad/s
    max_bank: PositiveFloat
    # Bent legs trail their wheels like castors, which wander apart unless the hips steer them.
    toe: float  # rad of hip roll for a rad of splay, backwards in a crouch
    spread: float  # rad of hip roll that the wheels are steered to
    track: float  # rad of hip yaw for a rad of spread that is lacking


class ActionConfig(Record):
    """What the policy drives, and how."""

    joints: list[str] = Field(min_length=1)  # roles, groups or patterns
    scale: PositiveFloat  # rad for an action of 1
    wheel_scale: PositiveFloat = 2.0  # rad/s for an action of 1
    clip: PositiveFloat
    stiffness: PositiveFloat | None = None  # kp, in weight times leg length; else the robot file's
    trunk_stiffness: PositiveFloat | None = None  # the same, for a trunk that is too soft to leave


class ObservationRow(Observation):
    """A row of `observations`: a contract's term, whose `joints` may be roles or groups too."""

    wheel_scale: float | None = None  # in place of `scale`, for the wheels among its joints


class MapFaults(Record):
    """How far the actor's height scan is off, at most. It has a map's cells in any case."""

    noise: NonNegativeFloat = 0.0  # m, of each cell
    holes: Share = 0.0  # of the cells, which have not been seen
    delay: NonNegativeFloat = 0.0  # s, of the pose at which the map is read
    drift: NonNegativeFloat = 0.0  # m along x and y, of the map against the ground
    smear: NonNegativeFloat = 0.0  # m by which high ground looks wider, since cells remember it
    height_drift: NonNegativeFloat = 0.0  # m
    obstacles: Share = 0.0  # of the time, in which the scan shows a wall or a drop nearby


class ScanConfig(HeightScan):
    """The `height_scan` of a recipe: a contract's grid round the base, and the map's faults."""

    link: None = None
    faults: MapFaults = MapFaults()


class CommandConfig(Record):
    """The commands that the policy follows, and how training draws them."""

    forward: Range  # m/s
    sideways: Range = (0.0, 0.0)  # m/s
    turn: Range  # rad/s
    crouch: NonNegativeFloat = 0.0  # m at most
    acceleration: tuple[PositiveFloat, PositiveFloat, PositiveFloat]
    crouch_slowing: float | None = Field(default=None, ge=0, lt=1)
    centripetal: PositiveFloat | None = None  # m/s²
    scale: tuple[PositiveFloat, PositiveFloat, PositiveFloat]  # as they are observed
    every: PositiveFloat  # s on average
    standing: Share  # of the commands
    crouching: Share


class UpperBody(Record):
    """How far another source moves the joints that the policy leaves free, in rad from home."""

    lean: NonNegativeFloat = 0.0
    side_lean: NonNegativeFloat = 0.0
    twist: NonNegativeFloat = 0.0
    arms: NonNegativeFloat = 0.0


class RewardRow(Record):
    """A row of `rewards`. A bare number stands for its weight."""

    weight: float
    term: str | None = None  # the row's name if left out
    parameters: dict[str, float] = {}
    ramped: bool = False  # scaled by the curriculum's level, to spare early exploration


class EventRow(Record):
    """A row of `events`. The curriculum's level scales its size."""

    every: float = Field(ge=1 / RATE)  # s on average
    size: NonNegativeFloat


class Curriculum(Record):
    """How the level rises from `start` to 1, which widens commands, events and terrain."""

    start: float = Field(gt=0, le=1)
    step: PositiveFloat  # at each update that has few falls
    falls: PositiveFloat  # a minute, above which it waits
    deadline: float = Field(default=1.0, gt=0)  # share of the run by which the level is 1 anyway
    extremes: Share = 0.0  # of the draws, which go to what even sampling seldom reaches


class TrainingStage(Record):
    """A row of `stages`: the tables that change late in a run, merged over the earlier ones."""

    after: PositiveInt  # steps
    rewards: dict[str, Any] = {}
    terminations: dict[str, Any] = {}
    fall_penalty: float = 0.0
    events: dict[str, Any] = {}
    curriculum: dict[str, Any] = {}
    terrain: dict[str, Any] = {}
    randomisation: dict[str, Any] = {}


class GaitRecipe(Record):
    """Describes a policy that follows velocity commands, after `extends` has been resolved."""

    version: Literal[1]
    task: Literal["velocity"]
    name: str = Field(pattern=NAME_PATTERN, max_length=64)
    robot: str  # a configuration, or a robot file
    steps: PositiveInt  # on a CPU
    warm_start: Path | None = None  # a built-in recipe's name stands for its shipped weights
    timestep: float = Field(ge=0.001, le=0.01)  # s, of the physics
    stepping: Stepping | None = None
    balancing: Balancing | None = None
    actions: ActionConfig
    observations: dict[str, ObservationRow] = Field(min_length=1)
    height_scan: ScanConfig | None = None
    commands: CommandConfig
    upper_body: UpperBody = UpperBody()
    rewards: dict[str, RewardRow] = Field(min_length=1)
    terminations: dict[str, PositiveFloat] = Field(min_length=1)
    fall_penalty: NonNegativeFloat  # as much as a reward of 1 earns in so many steps
    events: dict[str, EventRow] = {}
    curriculum: Curriculum
    terrain: TerrainConfig = TerrainConfig()
    randomisation: DomainRandomization = DomainRandomization()
    ppo: PpoConfig = PpoConfig()
    stages: dict[str, TrainingStage] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.name in MODES:
            raise ValueError(f"name: '{self.name}' is a mode of the controller")
        if (self.stepping is None) == (self.balancing is None):
            raise ValueError("it needs either 'stepping', for feet, or 'balancing', for wheels")
        if self.stepping and self.stepping.clearance and not self.height_scan:
            raise ValueError("stepping: a 'clearance' needs a 'height_scan'")
        if any(row.term == "height_scan" for row in self.observations.values()):
            raise ValueError("observations: a gait gets its height scan from the key 'height_scan'")
        if abs((substeps := 1 / (RATE * self.timestep)) - round(substeps)) > 1e-3:
            raise ValueError(f"timestep: it must divide the policy's period of {1 / RATE:g} s")
        return self


def is_gait_recipe(data: dict[str, Any]) -> bool:
    """Whether a YAML file's content is meant as a gait's recipe, and not as a motion's."""
    return "task" in data or ("extends" in data and "reference" not in data)


def read_gait_recipe(path: Path) -> GaitRecipe:
    """Read and check a recipe, merged over those that it extends."""
    return _parsed(GaitRecipe, _read_with_parents(path, MAX_EXTENDS), path)


def later_stages(recipe: R, path: Path, weighted: str = "rewards") -> Iterator[tuple[int, R]]:
    """Yield the step at which each stage begins, with the recipe that holds from then on.

    It serves any recipe with `stages`. In the table `weighted`, a bare number is a row's weight.
    """
    data = recipe.model_dump(exclude_unset=True)
    for name, stage in sorted(data.pop("stages", {}).items(), key=lambda row: row[1]["after"]):
        after = stage.pop("after")
        data = merged(data, _with_weights(stage, weighted))
        yield after, _parsed(type(recipe), data, f"{path}: stages: {name}")


def _parsed(kind: type[R], data: dict[str, Any], source: Path | str) -> R:
    for table in TABLES:
        if isinstance(rows := data.get(table), dict):
            data[table] = {name: row for name, row in rows.items() if row is not None}
    if isinstance(rows := data.get("observations"), dict):
        for name, row in rows.items():
            rows[name] = {"term": name} | row if isinstance(row, dict) else row
    return parse(kind, data, source)


def _with_weights(data: dict[str, Any], table: str) -> dict[str, Any]:
    """Spell out the rows that are bare numbers, so that a merge keeps the rest of each."""
    if isinstance(rows := data.get(table), dict):
        for name, row in rows.items():
            rows[name] = {"weight": row} if isinstance(row, int | float) else row
    return data


def _read_with_parents(path: Path, levels_left: int) -> dict[str, Any]:
    data = _with_weights(read_yaml(path), "rewards")
    for key, names in (("robot", CONFIGURATIONS), ("warm_start", BUILT_IN)):
        if isinstance(name := data.get(key), str) and name not in names:
            data[key] = str(locate(name, path))
    if (parent := data.pop("extends", None)) is None:
        return data
    if levels_left == 0:
        raise AtlasError(f"{path}: 'extends' loops, or goes deeper than {MAX_EXTENDS} files")
    source = BUILT_IN.get(str(parent)) or locate(str(parent), path)
    if not source.suffix and not source.exists():
        raise AtlasError(f"{path}: extends: {unknown('recipe', str(parent), BUILT_IN)}")
    return merged(_read_with_parents(source, levels_left - 1), data)

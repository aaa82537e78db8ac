"""The YAML file from which a behavior is trained that lifts a load and carries it."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, model_validator

from atlas_core import CONFIGURATIONS
from atlas_core.behavior import NAME_PATTERN
from atlas_core.errors import unknown
from atlas_core.files import Range, Record, locate, parse, read_yaml
from atlas_core.msgs.types import MODES
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.rl.ppo_config import CARRYING_PPO, PpoConfig
from atlas_learn.tasks.carrying.rewards import REWARDS
from atlas_learn.tasks.velocity import rewards as walking
from atlas_policy.contract import Commands
from atlas_sim.loads import LOADS

TASK = "carrying"
WALK = "walk"  # the gait that the legs start from
CARRYING_RECIPES = {name: Path(__file__).with_name(f"{name}.yaml") for name in LOADS}


def _in_order(rows: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if any(later[0] <= earlier[0] for earlier, later in pairwise(rows)):
        raise ValueError("the times of a schedule must rise")
    return rows


# Rows of a time in s and a value, which is interpolated between them and held beyond them.
Schedule = Annotated[list[tuple[float, float]], Field(min_length=1), AfterValidator(_in_order)]
NOTHING = [(0.0, 0.0)]


class LiftPhases(Record):
    """Times in the keyframes, in s."""

    reach: PositiveFloat  # until then the robot stands upright
    grasp: PositiveFloat  # it has the load
    lift: PositiveFloat  # the load leaves its ground
    stand: PositiveFloat  # the robot is upright again, and may step

    @model_validator(mode="after")
    def _are_in_order(self) -> Self:
        if not self.reach < self.grasp <= self.lift < self.stand:
            raise ValueError("they must come in the order reach, grasp, lift, stand")
        return self


class ContactForce(Record):
    """Forces that some links put on the load. The feed-forward targets come from their statics."""

    points: dict[str, tuple[float, float, float]] = Field(min_length=1, max_length=2)  # m, by link
    weight: Schedule = NOTHING  # the share of an average load's that they bear
    pull: Schedule = NOTHING  # along +x, in units of that weight
    squeeze: Schedule = NOTHING  # N from each point towards the other

    @model_validator(mode="after")
    def _squeezes_between_two(self) -> Self:
        if len(self.points) == 1 and any(force for _, force in self.squeeze):
            raise ValueError("a squeeze needs two points")
        return self


class ContactGroup(Record):
    """Shapes of which one should touch the load."""

    shapes: list[str] = Field(min_length=1)
    during: Range | None = None  # s; else from the grasp on
    weight: PositiveFloat = 1.0  # of its reward, against those of the other rows


class RewardCurriculumStage(Record):
    """A row of `stages`: the weights that change late in a run."""

    after: PositiveInt  # steps
    rewards: dict[str, float] = {}
    touches: dict[str, PositiveFloat] = {}


class CarryingRecipe(Record):
    """Describes a carrying behavior: its load, its lift, and the contacts that bear the load."""

    version: Literal[1]
    task: Literal["carrying"]
    name: str = Field(pattern=NAME_PATTERN, max_length=64)
    description: str = ""
    robot: str = "biped"  # a configuration, or a robot file
    load: str  # a built-in load, or a load file
    keyframes: Path
    phases: LiftPhases
    holds: list[ContactForce] = Field(min_length=1, max_length=10)
    touches: dict[str, ContactGroup] = Field(min_length=1, max_length=20)
    solid: list[str] = []  # further shapes above the legs that collide with the load
    kp: dict[str, PositiveFloat] = {}  # by pattern, in place of the robot file's
    kd: dict[str, PositiveFloat] = {}
    commands: Commands = Commands(acceleration=(1.2, 1.2, 2.4))
    command_gain: PositiveFloat = 1.0  # under load, the same stride covers less ground
    symmetric: bool = False  # its mirror image is as good a lift, so each sample counts twice
    missed: float = Field(default=0.08, ge=0, le=0.5)  # share of the episodes without a load
    rewards: dict[str, float] = {}  # weights in place of the tables'
    stages: dict[str, RewardCurriculumStage] = Field(default={}, max_length=10)
    randomisation: DomainRandomization = DomainRandomization(floor_friction=(0.5, 1.2))
    ppo: PpoConfig = CARRYING_PPO
    steps: PositiveInt = 20_000_000  # on a CPU
    warm_start: Path = Path(WALK)  # the shipped one, a policy or a run's folder
    behavior: dict[str, Any] = {}  # merged into the behavior's record

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if self.name in MODES:
            raise ValueError(f"name: '{self.name}' is a mode of the controller")
        named = set(self.rewards).union(*(stage.rewards for stage in self.stages.values()))
        for name in named - REWARDS.keys() - walking.REWARDS.keys():
            raise ValueError(unknown("reward", name, [*REWARDS, *walking.REWARDS]))
        for name in {n for s in self.stages.values() for n in s.touches} - self.touches.keys():
            raise ValueError(unknown("touch", name, self.touches))
        if not self.commands.acceleration:
            raise ValueError("commands: acceleration is required")
        return self


def read_carrying_recipe(path: Path) -> CarryingRecipe:
    """Read and check a recipe, and resolve its paths against its own file."""
    data = read_yaml(path)
    if isinstance(data.get("ppo"), dict):
        data["ppo"] = CARRYING_PPO.model_dump() | data["ppo"]
    recipe = parse(CarryingRecipe, data, path)
    located: dict[str, Any] = {"keyframes": locate(recipe.keyframes, path)}
    if recipe.robot not in CONFIGURATIONS:
        located["robot"] = str(locate(recipe.robot, path))
    if recipe.load not in LOADS:
        located["load"] = str(locate(recipe.load, path))
    if recipe.warm_start != Path(WALK):
        located["warm_start"] = locate(recipe.warm_start, path)
    return recipe.model_copy(update=located)

"""The YAML file that describes a new behavior, from which it is trained."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from atlas_core import CONFIGURATIONS
from atlas_core.behavior import NAME_PATTERN, Behavior
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Range, Record, locate, parse, read_yaml
from atlas_core.msgs.types import MODES
from atlas_learn.envs.domain_randomization import DomainRandomization
from atlas_learn.tasks.tracking.rewards import REWARDS
from atlas_sim.criteria import Criteria
from atlas_sim.props import Box

Speed = Annotated[float, Field(ge=0.5, le=2)]


class Reflex(Record):
    """The gains of a linear balancer, in rad/s of each wheel's target. Defaults are `drive`'s."""

    lean: float = 33.0  # for a rad by which the mass leans too far ahead of the axle
    pitch_rate: float = 6.4  # for a rad/s
    speed: float = 1.27  # for a rad/s by which the wheels turn too fast; above 1, it brakes


class Recipe(Record):
    """Describes a behavior to train by tracking: its reference, robot, rewards and judge."""

    version: Literal[1]
    name: str = Field(pattern=NAME_PATTERN, max_length=64)
    description: str = ""
    robot: str = "biped"  # a configuration, or a robot file
    reference: Path | None = None  # anything that `atlas retarget` reads
    library: list[Path] = []  # such files or patterns of them, for a general tracker
    speeds: list[Speed] = Field(default=[0.8, 1.0, 1.2], min_length=1, max_length=20)  # of those
    mirrored: bool = True  # it learns their mirror images too
    motion_rate: PositiveFloat | None = None  # Hz, of a reference that does not say
    source_robot: str | None = None  # that the reference was made for, if it is another
    trim: Range | None = None  # s of the reference to use
    lead_in: float = Field(default=0.8, ge=0, le=10)  # s from standing to its first pose
    lead_out: float = Field(default=0.8, ge=0, le=10)  # s from its last pose to standing
    righting: Path | None = None  # keyframes that bring a fallen robot to the first pose
    learned: list[str] = Field(default=["legs", "waist"], min_length=1)  # groups or joints
    reflex: Reflex = Reflex()  # for a robot on wheels
    object: Box | None = None
    all_contacts: bool = False  # implied by an object, or by more than the feet on the floor
    randomisation: DomainRandomization = DomainRandomization()
    push: NonNegativeFloat = 0.45  # m/s at most, of the kicks
    leeway: float = Field(default=1.0, gt=0, le=5)  # times the errors at which an episode ends
    rewards: dict[str, float] = {}  # weights in place of the table's
    steps: PositiveInt = 4_000_000  # on a CPU
    warm_start: Path | None = None  # a run's folder or exported policy, of the same learned joints
    behavior: dict[str, Any] = {}  # keys of the behavior's record, in place of those worked out
    judge: Criteria = {}  # in place of the limits on how far it strays from the reference
    # The name under which the mirrored policy is exported too.
    mirror: str | None = Field(default=None, pattern=NAME_PATTERN, max_length=64)
    symmetric: bool = False  # the reference is its own mirror image, so each sample counts twice

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        if bool(self.reference) == bool(self.library):
            raise ValueError("give either a reference or a library")
        if stray := self.model_fields_set & (
            {"trim", "judge"} if self.library else {"speeds", "mirrored"}
        ):
            raise ValueError(
                f"{min(stray)}: it goes with a {'reference' if self.library else 'library'}"
            )
        if self.name in MODES:
            raise ValueError(f"name: '{self.name}' is a mode of the controller")
        if self.mirror in (self.name, *MODES):
            raise ValueError("mirror: the mirror image needs a name of its own")
        if self.mirror and self.object:
            raise ValueError("mirror: a behavior with an object has no mirror image")
        if self.righting and (self.lead_in or self.object or not self.judge):
            raise ValueError("righting: it goes with a judge, with lead_in: 0, and with no object")
        for name in self.rewards:
            if name not in REWARDS:
                raise ValueError(unknown("reward", name, REWARDS))
        return self


def recipe_for(motion: Path) -> Recipe:
    """Return the recipe that has nothing but this reference, and is named after it."""
    name = "_".join(re.findall("[a-z0-9]+", motion.stem.lower()[:50]))
    name = name if name[:1].isalpha() and name not in MODES else f"motion_{name}".rstrip("_")
    return Recipe(version=1, name=name, reference=motion)


def read_recipe(path: Path) -> Recipe:
    """Read and check a recipe, and resolve its paths against its own file."""
    data = read_yaml(path)
    if "reference" not in data and data.keys() & {"policy", "keyframes"}:
        raise AtlasError(
            f"{path}: not a recipe, which names a 'reference' (see docs/reference/tracking.md)"
        )
    recipe = parse(Recipe, data, path)
    parse(Behavior, {"version": 1, "name": recipe.name} | recipe.behavior, f"{path}: behavior")
    located: dict[str, Any] = {"library": [locate(each, path) for each in recipe.library]}
    for key in ("robot", "source_robot"):
        if (named := getattr(recipe, key)) and named not in CONFIGURATIONS:
            located[key] = str(locate(named, path))
    for key in ("reference", "warm_start", "righting"):
        if named := getattr(recipe, key):
            located[key] = locate(named, path)
    return recipe.model_copy(update=located)

"""A task's YAML file: its schema, and the check of its names against a scene."""

from collections.abc import Iterator
from os.path import normpath
from pathlib import Path
from typing import Annotated, Literal, Self

import mujoco
import numpy as np
from pydantic import Field, PrivateAttr, StringConstraints, model_validator

from atlas_core.errors import AtlasError, naming, unknown
from atlas_core.files import Record, locate, parse, read_yaml
from atlas_core.robot import Robot
from atlas_sim.deformables import deformables_of
from atlas_sim.ground_truth import subtree_geoms
from atlas_sim.perturbations import Disturbance
from atlas_sim.scenes import SCENES
from atlas_sim.scenes.placement import Scatter
from atlas_sim.tasks.conditions import Goal, Predicates

OWN_MILESTONES = ("touched", "lifted", "placed", "obeyed", "finished", "duration", "truthful")
ROUNDING = 0.005  # rad or m, as when 1.571 is written for an end stop at 90°
KEYS_BY_KIND = {  # of predicates and scatter, that only one kind of thing has
    "body": ("upright", "upside_down", "joint_above", "joint_below", "joint"),
    "cloth": ("spread", "folded", "fold", "bunch"),
    "rope": ("ends_apart", "knotted", "bend_degrees"),
}

Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=500)]
NonEmptyGoal = Annotated[dict[str, Predicates], Field(min_length=1)]


class ManipulationTask(Record):
    """Something that a robot can be asked to do in a scene. Paths are relative to its file."""

    version: Literal[1]
    scene: str  # a built-in one, or an MJCF file
    prompts: tuple[Prompt, ...] = Field(min_length=1)  # for demonstrations; trials use the first
    rewordings: tuple[Prompt, ...] = ()  # never used in a demonstration
    scatter: dict[str, Scatter] = {}  # by body
    success: NonEmptyGoal  # its first body is the thing that is handled
    before: dict[str, NonEmptyGoal] = {}  # milestones that success requires
    after: dict[str, NonEmptyGoal] = {}  # milestones after the lift, which are only reported
    others: tuple[str, ...] = ()  # tasks that share the scene, and must be left as they are
    disturbances: dict[str, Disturbance] = {}  # that its demonstrator recovers from
    demonstrator: str = Field(default="", pattern=r"^(.+\.py:\w+)?$")  # FILE.py:FUNCTION
    arguments: dict[str, str | float] = {}  # for that function, by name
    glance: dict[str, float] = {}  # joint angles with which the cameras see the outcome
    walks: bool = True  # a gait has a floating robot's legs; if not, the script places its feet
    joints: tuple[str, ...] = ()  # patterns; these are commanded and recorded in place of poses
    configurations: tuple[str, ...] = ()  # of the robots that can do it; any, if empty
    _path: Path = PrivateAttr()

    @model_validator(mode="after")
    def _has_its_own_milestones(self) -> Self:
        for name in {*self.before, *self.after}.intersection(OWN_MILESTONES):
            raise ValueError(f"every task reports '{name}', so give this milestone another name")
        for name in self.before.keys() & self.after.keys():
            raise ValueError(f"'before' and 'after' both have a milestone '{name}'")
        return self

    @classmethod
    def read(cls, path: Path) -> Self:
        task = parse(cls, read_yaml(path), path)
        if task.scene not in SCENES:
            task = task.model_copy(update={"scene": normpath(locate(task.scene, path))})
        task._path = path.absolute()
        return task

    @property
    def path(self) -> Path:
        return self._path

    @property
    def name(self) -> str:
        return self._path.stem

    @property
    def thing(self) -> str:
        """The body that the robot handles."""
        return next(iter(self.success))

    def check(self, model: mujoco.MjModel, robot: Robot) -> None:
        """Refuses a name that the scene lacks, or whose body cannot do what the task has it do."""
        scene = _Names(model, robot)
        with naming(self._path):
            for key, goal in self._goals():
                for body, conditions in goal.items():
                    with naming(key):
                        scene.check_thing(body, conditions, conditions.is_about_a_joint or None)
                        scene.check_place(conditions.inside, "body", "site")
                        scene.check_place(conditions.on, "body", "geom", "flex")
                        scene.check_place(conditions.near, "body", "site", "flex")
                        scene.check_solid(conditions.inside, conditions.on)
                        scene.check_travel(body, conditions.joint_above, conditions.joint_below)
            for body, ranges in self.scatter.items():
                with naming("scatter"):
                    scene.check_thing(body, ranges, ranges.joint is not None)
                    scene.check_travel(body, *ranges.joint or ())
            for name, disturbance in self.disturbances.items():
                if disturbance.body:
                    with naming(f"disturbances.{name}"):
                        scene.check_body(disturbance.body, jointed=True)
                        scene.check_travel(disturbance.body, disturbance.until)

    def _goals(self) -> Iterator[tuple[str, Goal]]:
        yield "success", self.success
        for key, milestones in (("before", self.before), ("after", self.after)):
            yield from ((f"{key}.{name}", goal) for name, goal in milestones.items())


class _Names:
    """The names in a compiled model. An error suggests only those of the scene."""

    def __init__(self, model: mujoco.MjModel, robot: Robot) -> None:
        self._model, root = model, model.body(robot.urdf.base).rootid[0]
        owners = {"body": range(model.nbody), "geom": model.geom_bodyid, "site": model.site_bodyid}
        self._in_robot = {
            kind: {
                getattr(model, kind)(i).name: model.body_rootid[body] == root
                for i, body in enumerate(bodies)
            }
            for kind, bodies in owners.items()
        }
        self._deformables = deformables_of(model)
        self._in_robot["flex"] = dict.fromkeys(self._deformables, False)
        self._vertices = {  # a flex has too many bodies to suggest
            model.body(body).name
            for each in self._deformables.values()
            for body in each.bodies[each.free]
        }

    def check_place(self, name: str | None, *kinds: str) -> None:
        known = {each: ours for kind in kinds for each, ours in self._in_robot[kind].items()}
        if name is not None and (not name or name not in known):
            left_out = {"", "world", *self._vertices}
            choices = [each for each, ours in known.items() if not ours and each not in left_out]
            named = [kind for kind in kinds if kind != "flex" or self._deformables]
            raise AtlasError(unknown(" or ".join(named), name, choices))

    def check_thing(self, name: str, keys: Predicates | Scatter, jointed: bool | None) -> None:
        """Refuses keys that are not for this kind of thing, and a scatter that cannot move it."""
        self.check_place(name, "body", "flex")
        soft, given = self._deformables.get(name), keys.model_dump(exclude_defaults=True)
        fits = {"body": not soft, "cloth": soft and soft.is_cloth, "rope": soft and soft.is_rope}
        for kind, own in KEYS_BY_KIND.items():
            if not fits[kind] and (wrong := [key for key in own if key in given]):
                raise AtlasError(f"'{wrong[0]}' is for a {kind}, which '{name}' is not")
        if not soft:
            self.check_body(name, jointed=jointed)
        elif isinstance(keys, Scatter):
            if not soft.is_loose:
                raise AtlasError(f"the flex '{name}' is not loose: pin one point at most")
            if soft.pin is not None and (keys.x or keys.y):
                raise AtlasError(f"the flex '{name}' is pinned, so it can turn but not shift")

    def check_body(self, name: str, *, jointed: bool | None) -> None:
        """`jointed` asks for one hinge or slide if it is true, and for a free joint if false."""
        self.check_place(name, "body")
        body, kinds = self._model.body(name), mujoco.mjtJoint
        joints = self._model.jnt_type[body.jntadr[0] :][: body.jntnum[0]].tolist()
        if jointed and joints not in ([kinds.mjJNT_HINGE], [kinds.mjJNT_SLIDE]):
            raise AtlasError(f"the body '{name}' needs exactly one hinge or slide for this")
        if jointed is False and joints != [kinds.mjJNT_FREE]:
            raise AtlasError(f"the body '{name}' is not loose: give it a <freejoint/>")

    def check_travel(self, body: str, *positions: float | None) -> None:
        """Refuses a position beyond the end stops of a body's joint, as one in degrees is."""
        for position in (each for each in positions if each is not None):
            joint = self._model.joint(self._model.body(body).jntadr[0])
            lowest, highest = joint.range
            if joint.limited[0] and not lowest - ROUNDING <= position <= highest + ROUNDING:
                unit = "rad" if joint.type[0] == mujoco.mjtJoint.mjJNT_HINGE else "m"
                raise AtlasError(
                    f"the joint of '{body}' goes from {lowest:.3g} to {highest:.3g} {unit}, "
                    f"so it cannot be at {position:g}"
                )

    def check_solid(self, container: str | None, support: str | None) -> None:
        """Refuses a place for `in` or `on` that has nothing to hold a thing with."""
        model, names = self._model, self._in_robot
        solid = (model.geom_contype | model.geom_conaffinity) > 0
        solid[[*model.pair_geom1, *model.pair_geom2]] = True
        for name in filter(None, [None if container in names["site"] else container, support]):
            if name in self._deformables:
                continue
            if name in names["body"]:
                geoms = subtree_geoms(model, name)
            else:
                geoms = np.arange(model.ngeom) == model.geom(name).id
            if not (solid & geoms).any():
                raise AtlasError(
                    f"'{name}' has no geom that collides; mark a region with a site, and use 'in'"
                )

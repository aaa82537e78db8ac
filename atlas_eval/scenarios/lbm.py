"""`atlas eval lbm`: the large behavior model is prompted for manipulation tasks in a scene."""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import mujoco
import numpy as np
from pydantic import Field

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.command_columns import Columns
from atlas_core.msgs.types import Status
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult
from atlas_policy.lbm.contract import EXECUTED, Chunk, ChunkSource, Query
from atlas_policy.lbm.model import SHIPPED, Lbm
from atlas_policy.lbm.outcome import NOT_THERE
from atlas_policy.lbm.text import normalise_prompt
from atlas_sim.appearance import Appearance, AppearanceRandomizer
from atlas_sim.ground_truth import MAX_BENT_TILT
from atlas_sim.plant import build_model
from atlas_sim.scenes.placement import loose_things
from atlas_sim.tasks import task_sequence
from atlas_sim.tasks.file import ManipulationTask
from atlas_sim.tasks.judge import (
    SETTLING_TIME,
    VERDICT_DELAY,
    TaskJudge,
    milestones,
    touches_anything,
)
from atlas_stack.lbm import behavior_following, load_lbm
from atlas_stack.lockstep import Lockstep, Watcher
from atlas_stack.options import Options
from atlas_stack.preflight import preflight
from atlas_stack.stack import Stack
from atlas_stack.task_stack import stack_for_task
from atlas_stack.world import tasks_in_play

T = TypeVar("T")
LOOKING = 2  # in the seed of a look, so that a trial starts alike in every appearance
FAR_AWAY = (-500.0, 0.0, 0.5)  # m, beyond the floor that a camera draws


class LbmSettings(Record):
    """The `--set` keys of the LBM's trial."""

    policy: str = SHIPPED  # or a file, or a server
    against: str = ""  # another, which gets the same starts
    task: str = "parts"  # or a file
    speed: float = Field(default=1.0, ge=1, le=2)
    patience: float = Field(default=25.0, gt=0, le=300)  # s for each task
    reworded: bool = False
    blank: bool = False  # the cameras show black
    disturbance: str = ""
    appearance: Appearance = "usual"
    absent: bool = False  # the task's thing is not there, which the model must say
    snatched: bool = False  # it vanishes once it is lifted, and the model must say that it failed


class MeasuredSource:
    """Wraps a source of action chunks, to measure their roughness and perhaps blank its images.

    Roughness is the acceleration of the commanded positions, where chunks join and within them.
    """

    def __init__(self, source: ChunkSource, blank: bool) -> None:
        self._source, self._blank, self.prompts = source, blank, source.prompts
        self.embodiment, self.image_size = source.embodiment, source.image_size
        self.latency, self.has_answered = source.latency, False
        self.other_embodiments = source.other_embodiments
        self.roughness: dict[str, list[float]] = {"at_joins": [], "within": []}

    def chunk(self, query: Query) -> Chunk:
        if self._blank:
            query = replace(query, images={name: 0 * x for name, x in query.images.items()})
        chunk, join = self._source.chunk(query), len(query.prefix)
        self.has_answered = True
        embodiment = self.other_embodiments.get(query.prompt, self.embodiment)
        if join > 2 and (positions := Columns(embodiment.action).places):
            bends = np.diff(chunk.commands[: join + EXECUTED, positions], 2, axis=0)
            sizes = (np.linalg.norm(bends, axis=1) * embodiment.rate**2).tolist()
            self.roughness["at_joins"] += sizes[join - 2 : join]
            self.roughness["within"] += sizes[join:]
        return chunk


class LbmTrial:
    """Prompts a model for each task in turn, and a baseline model from the same start if asked."""

    def __init__(self, request: EvalRequest) -> None:
        self._settings = settings = request.settings(LbmSettings)
        sequences = settings.task.split(",")  # they take turns
        if (settings.absent or settings.snatched) and "+" in settings.task:
            raise AtlasError(
                "--set absent and snatched are for single tasks, not for some in a row"
            )
        self._stacks = [_stack(names, request.options, settings) for names in sequences]
        self._sequences = [task_sequence(names) for names in sequences]
        self._tasks = {name: task for tasks in self._sequences for name, task in tasks.items()}
        possible = dict.fromkeys(n for task in self._tasks.values() for n in task.disturbances)
        if settings.disturbance and settings.disturbance not in possible:
            kind = f"disturbance of {settings.task}"
            raise AtlasError(unknown(kind, settings.disturbance, possible))
        for name, task in self._tasks.items():
            if settings.reworded and not task.rewordings:
                raise AtlasError(f"--set reworded: the task {name} has no 'rewordings'")
        names = [settings.policy, *filter(None, [settings.against])]
        self._sources = [load_lbm(self._stacks[0], name) for name in names]
        self.units = {"roughness_at_joins": "m/s²", "roughness_within": "m/s²"}
        for name, task in self._tasks.items():
            shares = dict.fromkeys([*milestones(task), "obeyed", "finished"], "of the trials")
            figures = {"duration": "s", "truthful": "of those that it called finished"}
            self.units |= self._named(name, shares | figures)

    def run(self, seed: int, index: int, watch: Watcher | None = None) -> TrialResult:
        ours, *baselines = self._sources
        result = self._try(ours, seed, index, watch)
        for baseline in baselines:
            result = replace(result, baseline=self._try(baseline, seed, index, None))
        return result

    def _try(
        self, source: ChunkSource, seed: int, index: int, watch: Watcher | None
    ) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self._settings
        turn = index % len(self._sequences)
        stack, tasks = self._stacks[turn], self._sequences[turn]
        looks = AppearanceRandomizer(
            settings.appearance, np.random.default_rng([seed, index, LOOKING])
        )
        run = Lockstep(stack, int(rng.integers(2**31)), looks.add_assets, mapping=False)
        looks.draw(run.plant)
        if settings.absent and stack.options.task:
            _remove(run, next(iter(tasks.values())).thing)
        measured = MeasuredSource(source, settings.blank)
        if isinstance(source, Lbm):
            source.rng = rng.spawn(1)[0]  # so that a baseline gets the same wordings
        run.add_lbm(measured)
        usual = normalise_prompt(next(iter(tasks.values())).prompts[0])
        embodiment = source.other_embodiments.get(usual, source.embodiment)
        run.start(behavior_following(stack, embodiment.action))
        run.run(SETTLING_TIME)
        run.observe(watch)
        run.send(topics.PROMPT_SPEED, settings.speed)
        failure, metrics = None, dict[str, float]()
        for name, task in tasks.items():
            figures = dict.fromkeys([*milestones(task), "obeyed", "finished"], 0.0)
            if not failure:
                prompt = task.prompts[0]
                if settings.reworded:
                    prompt = str(rng.choice(task.rewordings))
                attempt = self._prompt_in_vain if settings.absent else self._prompt
                refusal, miss = attempt(run, task, prompt, figures)
                if refusal and not measured.has_answered:
                    raise AtlasError(
                        f"the model cannot be judged, since its first prompt {refusal}"
                    )
                failure = refusal or miss
            metrics |= self._named(name, figures)
        for where, sizes in measured.roughness.items():
            if sizes:
                metrics[f"roughness_{where}"] = float(np.mean(sizes))
        return TrialResult(failure, metrics)

    def _prompt(
        self, run: Lockstep, task: ManipulationTask, prompt: str, figures: dict[str, float]
    ) -> tuple[str | None, str | None]:
        """Returns the LBM's refusal and the judge's failure, if any, and fills in `figures`."""
        settings = self._settings
        judge = TaskJudge(task, run.truth, tasks_in_play(run.stack.options))
        if disturbance := task.disturbances.get(settings.disturbance):
            run.disturb(disturbance, task.thing)
        statuses = _give(run, prompt)
        began, end, refusal = run.time, run.time + settings.patience, None
        while run.time < end and not (refusal or judge.fell):
            run.run(TRIAL_PERIOD)
            judge.watch()
            if settings.snatched and run.truth.is_lifted(task.thing):
                _remove(run, task.thing)
            if (status := statuses()) and status.values["state"] == "failed":
                refusal = status.message
            elif status and status.values["state"] == "finished":
                figures |= {"finished": 1.0, "duration": run.time - began}
                end = run.time + VERDICT_DELAY
        figures |= {name: float(reached) for name, reached in judge.reached.items()}
        figures["obeyed"] = float(judge.obeyed())
        if figures["finished"]:
            figures["truthful"] = float(judge.failure() is None)
        if not (settings.snatched and judge.reached.get("lifted")) or judge.fell:
            return refusal, judge.failure()
        return None, None if refusal else _silence(figures)

    def _prompt_in_vain(
        self, run: Lockstep, _: ManipulationTask, prompt: str, figures: dict[str, float]
    ) -> tuple[str | None, str | None]:
        """As `_prompt`, without the thing. The LBM must fail for that reason, and touch nothing."""
        statuses, end, has_said = _give(run, prompt), run.time + self._settings.patience, False
        while run.time < end:
            run.run(TRIAL_PERIOD)
            if fall := run.truth.fall(MAX_BENT_TILT):
                return None, f"the robot {fall}"
            if touches_anything(run.truth):
                return None, "it touched something"
            if not (status := statuses()):
                continue
            if status.values["state"] == "finished":
                figures |= {"finished": 1.0, "truthful": 0.0}
                break
            if status.values["reason"] == NOT_THERE:
                end, has_said = run.time + VERDICT_DELAY, True  # it may yet drift into something
            elif status.values["state"] == "failed":
                return status.message, None
        return None, None if has_said else _silence(figures)

    def _named(self, task: str, figures: dict[str, T]) -> dict[str, T]:
        """Prefixes the figures with the task's name, if the trials have several tasks."""
        prefix = f"{task}_" * (len(self._tasks) > 1)
        return {prefix + name: figure for name, figure in figures.items()}


def _stack(names: str, options: Options, settings: LbmSettings) -> Stack:
    """An absent thing may also be asked for in a scene that never had it."""
    if not (settings.absent and options.scene != Options.scene):
        return stack_for_task(names, options)
    usual = stack_for_task(names, replace(options, scene=Options.scene))
    model = build_model(usual.robot, options.scene)
    thing = next(iter(task_sequence(names).values())).thing
    if mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, thing) >= 0:
        return stack_for_task(names, options)
    return preflight(replace(usual.options, task="", scene=options.scene))


def _give(run: Lockstep, prompt: str) -> Callable[[], Status | None]:
    statuses = run.subscribe(topics.PROMPT_STATUS)
    statuses()  # the last task's
    run.send(topics.PROMPT, prompt)
    return statuses


def _remove(run: Lockstep, thing: str) -> None:
    if (address := loose_things(run.plant.model, run.robot).get(thing)) is None:
        raise AtlasError(f"the {thing} is no loose body, so it cannot be taken away")
    run.plant.data.qpos[address:][:3] = FAR_AWAY


def _silence(figures: dict[str, float]) -> str:
    return "it said that it had finished" if figures["finished"] else "it never said that it failed"

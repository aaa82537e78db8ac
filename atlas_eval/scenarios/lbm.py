"""The scenario `lbm`: prompts in a scene, answered from images and proprioception alone."""

from dataclasses import replace
from typing import TypeVar

import numpy as np
from pydantic import Field

from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Record
from atlas_core.msgs import topics
from atlas_core.msgs.command_columns import Columns
from atlas_eval.trial import TRIAL_PERIOD, EvalRequest, TrialResult, Watcher
from atlas_policy.lbm.contract import EXECUTED, Chunk, ChunkSource, Query
from atlas_policy.lbm.model import SHIPPED, Lbm
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.tasks import TASKS, task_sequence
from atlas_sim.tasks.task import AFTERMATH, SETTLING_TIME, ManipulationTask, TaskJudge
from atlas_stack.lbm import behavior_for, lbm_in_lockstep, load_lbm
from atlas_stack.lockstep import Lockstep
from atlas_stack.task_stack import stack_for_task

T = TypeVar("T")


class LbmSettings(Record):
    """What `atlas eval --set` can change."""

    policy: str = SHIPPED  # or a file, or a server
    against: str = ""  # another, which gets the same starts
    task: str = "parts"
    speed: float = Field(default=1.0, ge=1, le=2)
    patience: float = Field(default=25.0, gt=0, le=300)  # s for each task
    reworded: bool = False
    blank: bool = False  # the cameras show black
    disturbance: str = ""


class Observed:
    """A source whose images may be blanked, and whose chunks' roughness is noted."""

    def __init__(self, source: ChunkSource, blank: bool) -> None:
        self._source, self._blank = source, blank
        self.embodiment, self.image_size = source.embodiment, source.image_size
        self.latency, self.has_answered = source.latency, False
        self._positions = Columns(source.embodiment.action).places
        self.roughness: dict[str, list[float]] = {"at_joins": [], "within": []}

    def chunk(self, query: Query) -> Chunk:
        if self._blank:
            query = replace(query, images={name: 0 * x for name, x in query.images.items()})
        chunk, join = self._source.chunk(query), len(query.prefix)
        self.has_answered = True
        if join > 2:
            bends = np.diff(chunk.commands[: join + EXECUTED, self._positions], 2, axis=0)
            sizes = (np.linalg.norm(bends, axis=1) * topics.FRAME_RATE**2).tolist()
            self.roughness["at_joins"] += sizes[join - 2 : join]
            self.roughness["within"] += sizes[join:]
        return chunk


class LbmTrial:
    def __init__(self, request: EvalRequest) -> None:
        self._settings = settings = request.settings(LbmSettings)
        sequences = settings.task.split(",")  # they take turns
        self._stacks = [stack_for_task(names, request.options) for names in sequences]
        self._sequences = [task_sequence(names, on_foot=False) for names in sequences]
        self._tasks = {name: task for tasks in self._sequences for name, task in tasks.items()}
        possible = dict.fromkeys(n for task in self._tasks.values() for n in task.disturbances)
        if settings.disturbance and settings.disturbance not in possible:
            kind = f"disturbance of {settings.task}"
            raise AtlasError(unknown(kind, settings.disturbance, possible))
        names = [settings.policy, *filter(None, [settings.against])]
        self._sources = [load_lbm(self._stacks[0], name) for name in names]
        self.units = {"roughness_at_joins": "m/s²", "roughness_within": "m/s²"}
        for name, task in self._tasks.items():
            shares = dict.fromkeys([*task.milestones, "obeyed", "finished"], "of the trials")
            self.units |= self._named(name, shares | {"duration": "s"})

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> TrialResult:
        ours, *rivals = self._sources
        outcome = self._try(ours, seed, index, watch)
        for rival in rivals:
            outcome = replace(outcome, rival=self._try(rival, seed, index, lambda _: None))
        return outcome

    def _try(self, source: ChunkSource, seed: int, index: int, watch: Watcher) -> TrialResult:
        rng, settings = np.random.default_rng([seed, index]), self._settings
        turn = index % len(self._sequences)
        stack, tasks = self._stacks[turn], self._sequences[turn]
        run = Lockstep(stack, int(rng.integers(2**31)))
        observed, truth = Observed(source, settings.blank), run.truth
        if isinstance(source, Lbm):
            source.rng = rng.spawn(1)[0]  # so that a rival gets the same wordings
        run.add("lbm", lbm_in_lockstep(stack, observed, run.bus).step)
        run.start(behavior_for(stack, source.embodiment.walks))
        run.run(SETTLING_TIME)
        run.bus.publisher(topics.PROMPT_SPEED)(settings.speed)
        failure, metrics = None, dict[str, float]()
        for name, task in tasks.items():
            figures = dict.fromkeys([*task.milestones, "obeyed", "finished"], 0.0)
            if not failure:
                prompt = task.prompts[0]
                if settings.reworded:
                    prompt = str(rng.choice(task.rewordings))
                refusal, miss = self._ask(run, truth, task, prompt, figures, watch)
                if refusal and not observed.has_answered:
                    raise AtlasError(
                        f"the model cannot be judged, since its first prompt {refusal}"
                    )
                failure = refusal or miss
            metrics |= self._named(name, figures)
        for where, sizes in observed.roughness.items():
            if sizes:
                metrics[f"roughness_{where}"] = float(np.mean(sizes))
        return TrialResult(failure, metrics)

    def _ask(
        self,
        run: Lockstep,
        truth: GroundTruth,
        task: ManipulationTask,
        prompt: str,
        figures: dict[str, float],
        watch: Watcher,
    ) -> tuple[str | None, str | None]:
        """Returns the LBM's refusal and the judge's failure, if any, and fills in `figures`."""
        judge, settings = TaskJudge(task, truth, TASKS.values()), self._settings
        if (disturbance := settings.disturbance) in task.disturbances:
            run.disturb(disturbance, task.thing)
        statuses = run.bus.reader(topics.PROMPT_STATUS)
        statuses()  # the last task's
        run.bus.publisher(topics.PROMPT)(prompt)
        began, end, refusal = run.time, run.time + settings.patience, None
        while run.time < end and not (refusal or judge.fell):
            run.run(TRIAL_PERIOD)
            judge.watch()
            watch(run.plant)
            if (status := statuses()) and status.values["state"] == "failed":
                refusal = status.message
            elif status and status.values["state"] == "finished":
                figures |= {"finished": 1.0, "duration": run.time - began}
                end = run.time + AFTERMATH
        figures |= {name: float(reached) for name, reached in judge.reached.items()}
        figures["obeyed"] = float(judge.obeyed())
        return refusal, judge.failure()

    def _named(self, task: str, figures: dict[str, T]) -> dict[str, T]:
        """Those of several tasks are told apart."""
        prefix = f"{task}_" * (len(self._tasks) > 1)
        return {prefix + name: figure for name, figure in figures.items()}


SCENARIOS = {"lbm": LbmTrial}

"""The scenario `lbm`: one prompt in the workshop, from images and proprioception alone."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from atlas_bringup.lockstep import Lockstep
from atlas_bringup.preflight import preflight
from atlas_bringup.prompting import behavior_for, lbm_in_lockstep, load_lbm
from atlas_bringup.trials.trial import TRIAL_PERIOD, Outcome, Request, Watcher
from atlas_core import topics
from atlas_core.command_columns import Columns
from atlas_core.errors import AtlasError, unknown
from atlas_core.files import Record
from atlas_policy.lbm.contract import EXECUTED, Chunk, ChunkSource, Query
from atlas_policy.lbm.model import Lbm
from atlas_sim.chores import CHORES, RESTING_TIME, Bench, ChoreJudge, Knock

SETTLING_TIME, AFTERMATH = 0.3, 1.0  # s before the prompt, and after it says that it has finished


class LbmSettings(Record):
    """What `atlas eval --set` can change."""

    policy: str = ""  # a file or a server
    against: str = ""  # another, which gets the same starts
    task: str = "parts"
    speed: float = Field(default=1.0, ge=1, le=2)
    patience: float = Field(default=25.0, gt=0, le=300)  # s
    reworded: bool = False
    blank: bool = False  # the cameras show black
    knocked: bool = False  # the thing is knocked out of the hand once


class Observed:
    """A source whose images may be blanked, and whose chunks' roughness is noted."""

    def __init__(self, source: ChunkSource, blank: bool) -> None:
        self._source, self._blank = source, blank
        self.embodiment, self.image_size = source.embodiment, source.image_size
        self.latency = source.latency
        spans = Columns(source.embodiment.action).poses.values()
        self._positions = [span.start + axis for span in spans for axis in range(3)]
        self.roughness: dict[str, list[float]] = {"at_joins": [], "within": []}

    def chunk(self, query: Query) -> Chunk:
        if self._blank:
            query = replace(query, images={name: 0 * x for name, x in query.images.items()})
        chunk, join = self._source.chunk(query), len(query.prefix)
        if join > 2:
            bends = np.diff(chunk.commands[: join + EXECUTED, self._positions], 2, axis=0)
            sizes = (np.linalg.norm(bends, axis=1) * topics.FRAME_RATE**2).tolist()
            self.roughness["at_joins"] += sizes[join - 2 : join]
            self.roughness["within"] += sizes[join:]
        return chunk


class LbmTrial:
    def __init__(self, request: Request) -> None:
        self._settings = settings = request.settings(LbmSettings)
        if settings.task not in CHORES:
            raise AtlasError(unknown("task", settings.task, CHORES))
        if not settings.policy:
            raise AtlasError("name the LBM to judge, with --set policy=FILE")
        self._chore = CHORES[settings.task]
        self._stack = preflight(
            replace(request.options, configuration="test_stand", scene="workshop")
        )
        names = filter(None, [settings.policy, settings.against])
        self._sources = [load_lbm(self._stack, name) for name in names]
        self.units = dict.fromkeys([*self._chore.milestones, "finished"], "of the trials")
        self.units |= {"duration": "s", "roughness_at_joins": "m/s²", "roughness_within": "m/s²"}

    def run(self, seed: int, index: int, watch: Watcher = lambda _: None) -> Outcome:
        ours, *rivals = (self._try(source, seed, index, watch) for source in self._sources)
        return replace(ours, rival=rivals[0]) if rivals else ours

    def _try(self, source: ChunkSource, seed: int, index: int, watch: Watcher) -> Outcome:
        rng, settings, chore = np.random.default_rng([seed, index]), self._settings, self._chore
        run, observed = (
            Lockstep(self._stack, int(rng.integers(2**31))),
            Observed(source, settings.blank),
        )
        prompt = str(rng.choice(chore.rewordings)) if settings.reworded else chore.prompts[0]
        if isinstance(source, Lbm):
            source.rng = rng
        run.add("lbm", lbm_in_lockstep(self._stack, observed, run.bus).step)
        judge = ChoreJudge(chore, bench := Bench(run.plant))
        if settings.knocked:
            run.add("knock", Knock(chore.thing, bench).step)
        run.start(behavior_for(self._stack, source))
        run.run(SETTLING_TIME)
        run.bus.publisher(topics.PROMPT_SPEED)(settings.speed)
        run.bus.publisher(topics.PROMPT)(prompt)

        began, end, metrics = run.time, run.time + settings.patience, {"finished": 0.0}
        while run.time < end:
            run.run(TRIAL_PERIOD)
            judge.watch()
            watch(run.plant)
            status = run.bus.latest[topics.PROMPT_STATUS.name]
            if status.values["state"] == "failed":
                return Outcome(status.message, metrics)
            if status.values["state"] == "finished" and not metrics["finished"]:
                metrics |= {"finished": 1.0, "duration": run.time - began}
                end = run.time + AFTERMATH + RESTING_TIME
        metrics |= {name: float(reached) for name, reached in judge.reached.items()}
        metrics |= {
            f"roughness_{at}": float(np.mean(x)) for at, x in observed.roughness.items() if x
        }
        return Outcome(judge.failure(), metrics)


SCENARIOS = {"lbm": LbmTrial}

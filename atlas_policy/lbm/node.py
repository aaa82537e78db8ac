"""The LBM node. Like a teleoperator, it publishes targets that a running behavior follows."""

import math
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.bus import Bus
from atlas_core.msgs.camera_feed import CameraFeed
from atlas_core.msgs.speed_limit import DEFAULT, HandSpeedLimit
from atlas_core.msgs.topics import FRAME_RATE
from atlas_core.msgs.types import Level, Status
from atlas_core.robot import Robot
from atlas_core.timing import Every
from atlas_policy.lbm.action_queue import ActionQueue
from atlas_policy.lbm.contract import MAX_PREFIX, Chunk, ChunkSource, Embodiment, Query
from atlas_policy.lbm.embodiment import EmbodimentPort, check_reach
from atlas_policy.lbm.grip import GraspMonitor
from atlas_policy.lbm.outcome import OutcomeMonitor
from atlas_policy.lbm.prompts import asks_to_stop

MAX_PROMPT = 500  # characters
MAX_SPEED = 2.0
MAX_HOLD = 10.0  # s of standing still for want of a chunk or an image, after which the task fails
FIRST_HOLD = 30.0  # s likewise, before the first image of all: simulated cameras load on demand
OUTDATED = 2.0  # s after which a task's first chunk is asked for again, from a new observation
FIRST_IMAGE = 2.0  # s in which a camera that has just been subscribed to is not yet called stale
USUAL_LATENCY = 0.1  # s; a faster model is planned for as this slow, since cores get busy
MARGIN, SPARE_STEPS = 2.0, 3  # a prefix covers this many times the latency, and these steps

T = TypeVar("T")
Submit: TypeAlias = Callable[[Callable[[], Any]], Future[Any]]


class PendingChunk(NamedTuple):
    """A request to the model that is still under way, and the task that it was made for."""

    future: Future[Chunk]
    time: float
    run: int
    queue: ActionQueue


def max_speed_for(latency: float, rate: float) -> float:
    """Return the playback speed at which the longest prefix still covers this latency (s)."""
    return (MAX_PREFIX - SPARE_STEPS) / (rate * max(latency, 1e-3))


class LbmNode:
    """Turns prompts into pose or joint targets, with inference running beside the playback.

    It holds still while a chunk or a camera image is late, and reports on `PROMPT_STATUS`.
    """

    def __init__(
        self,
        source: ChunkSource,
        robot: Robot,
        behavior_for: Callable[[Embodiment], str],
        bus: Bus,
        cameras: Mapping[str, str],
        submit: Submit,
        delay: float | None = None,
    ) -> None:
        """A task's behavior must be running. In lockstep, a chunk takes `delay` s of plant time."""
        self._source, self._submit, self._delay = source, submit, delay
        self._latency = max(source.latency, USUAL_LATENCY) if delay is None else delay
        every = dict.fromkeys([source.embodiment, *source.other_embodiments.values()])
        self._ports = {each: EmbodimentPort(each, behavior_for(each), robot, bus) for each in every}
        self._robot, self._port = robot, self._ports[source.embodiment]  # that of the last task
        self._open_feed = partial(CameraFeed, bus, bindings=cameras)
        self._speed_limit = HandSpeedLimit(bus, sends=True)
        self._raised_to: float | None = None  # the hands' speed limit, while a task has raised it
        self._feed: CameraFeed | None = None  # from the first prompt until the behavior ends
        self._prompts, self._speeds = bus.reader(topics.PROMPT), bus.reader(topics.PROMPT_SPEED)
        self._outcomes = bus.reader(replace(topics.BEHAVIOR_STATUS, depth=1))
        self._send_status = bus.publisher(topics.PROMPT_STATUS)
        self._checks, self._send_verdict = (
            bus.reader(topics.PROMPT_CHECK),
            bus.publisher(topics.PROMPT_VERDICT),
        )
        self._checking: Future[Status] | None = None
        self.schedule, self.time = Every(1 / max(FRAME_RATE, *(e.rate for e in every))), 0.0
        self._running: dict[str, str] = {}  # the behavior that runs, with the number of its run
        self._outcome = OutcomeMonitor(GraspMonitor(source.embodiment, robot))
        self._queue: ActionQueue | None = None
        self._pending: PendingChunk | None = None
        self._prompt, self._speed, self._moved_at = "", 1.0, 0.0
        self._matching: Future[str] | None = None  # the trained prompt that the last one means
        self._task = ""  # that prompt, once it is known
        self._run = self._answered = 0  # the numbers of the last prompt, and of the last answered
        self._images_lapsed = False  # since the last chunk was asked for
        self._has_waited = False  # for a first chunk that came too late to be played
        self._status: Status | None = None
        self._report("idle")

    def step(self) -> bool:
        """Handle the newest robot state, and return whether a command period was due."""
        if (time := self._port.sensors.listen()) is None:
            return False
        self.time = time
        if not self.schedule(time):
            return False
        try:
            self._answer_check()
            self._listen(time)
            if self._feed:
                self._feed.listen(time)
                if self._queue:
                    self._play(self._queue, self._feed, time)
        except AtlasError as error:
            self._end(time, "failed", str(error))
        self._make_way_for(self._speed if self._queue and self._port.columns.poses else 1.0)
        return True

    def status(self) -> Status:
        return Status(topics.POLICY, message=f"LBM {self._status and self._status.message}")

    @property
    def _behavior_run(self) -> str | None:
        return self._running.get(self._port.behavior)

    @property
    def _rate(self) -> float:
        return self._port.embodiment.rate

    def _answer_check(self) -> None:
        """Say whether a prompt would be taken, one at a time. The task under way goes on."""
        if not self._checking and (prompt := self._checks()) is not None:
            self._checking = self._submit(partial(self._verdict, prompt))
        if self._checking and self._checking.done():
            verdict, self._checking = self._checking, None
            self._send_verdict(_result(verdict))

    def _verdict(self, prompt: str) -> Status:
        try:
            task = self._source.prompts.match(prompt) if _asks_for_task(prompt) else ""
        except AtlasError as error:
            return Status(prompt, Level.ERROR, str(error), {"task": ""})
        return Status(prompt, values={"task": task, "needs": self._port_for(task).behavior})

    def _listen(self, time: float) -> None:
        before, ran = self._behavior_run, self._running
        if status := self._outcomes():
            runs = status.values["state"] == "running"
            self._running = {status.name: status.values["run"]} if runs else {}
        for port in self._ports.values():
            port.track_grip(reset=self._running != ran)
        self._speed_limit.listen()
        if before and self._behavior_run != before:
            self._speed_limit.fall_back()
        if self._behavior_run != before:
            self._close_feed()
        if (self._queue or self._matching) and self._behavior_run != before:
            self._queue = self._matching = None  # so that nothing more is sent
            self._report("failed", f"{self._port.behavior} has ended")
        if (speed := self._speeds()) is not None:
            self._speed = speed
        if (prompt := self._prompts()) is not None:
            self._prompt, self._task, self._run = prompt[:MAX_PROMPT], "", self._run + 1
            if not _asks_for_task(prompt):
                self._end(time, "idle")
                return
            self._check_speed()  # now, since a client starts the behavior once `task` is known
            self._matching = self._submit(partial(self._source.prompts.match, prompt))
            self._report("starting")
        if self._matching and self._matching.done():
            self._task, self._matching = _result(self._matching), None
            self._begin(time)

    def _begin(self, time: float) -> None:
        """Start on the task. It takes over in mid-chunk from one that has the same embodiment."""
        if (port := self._port_for(self._task)) is not self._port:
            self._stand(time)
            self._close_feed()
            self._port = port
        if self._behavior_run is None or (standing := port.first_action()) is None:
            raise AtlasError(f"start {port.behavior} first")
        self._queue = self._queue or ActionQueue(port.embodiment, standing)
        self._feed = self._feed or self._open_feed(port.embodiment.cameras)
        self._moved_at, self._has_waited = time, False
        self._outcome = OutcomeMonitor(GraspMonitor(port.embodiment, self._robot))

    def _port_for(self, task: str) -> EmbodimentPort:
        return self._ports[self._source.other_embodiments.get(task, self._source.embodiment)]

    def _close_feed(self) -> None:
        if self._feed:
            self._feed.close()
            self._feed = None

    def _check_speed(self) -> None:
        limit = min(MAX_SPEED, max(max_speed_for(self._latency, self._rate), 1))
        if not 1 <= self._speed <= limit:
            raise AtlasError(f"the speed must be from 1 to {limit:.2g}, not {self._speed:g}")

    def _make_way_for(self, speed: float) -> None:
        """Set the hands' limit for this playback speed, unless somebody else has set it."""
        limit, wanted = self._speed_limit, DEFAULT * speed
        if limit.value in (DEFAULT, self._raised_to) and limit.value != wanted:
            limit.send(wanted)
            self._raised_to = wanted
        elif limit.value != self._raised_to:
            self._raised_to = None

    def _play(self, queue: ActionQueue, feed: CameraFeed, time: float) -> None:
        self._check_speed()
        self._collect(queue, time)
        stale, current = feed.stale(time), self._answered == self._run
        self._images_lapsed |= bool(stale)
        needs_chunk = queue.needs_chunk or self._images_lapsed or not current
        needs_chunk |= self._outcome.needs_look(finished=queue.finished)
        if needs_chunk and not (stale or self._pending or self._matching):
            self._request(queue, feed, time)
        steps = self._rate * self.schedule.period
        command, moved = queue.advance(0 if self._images_lapsed else self._speed * steps, steps)
        if queue.has_begun:
            self._port.send(time, command)
        self._moved_at = time if moved else self._moved_at
        if moved and (state := self._port.sensors.state()) is not None:
            self._outcome.play(command, state, self._speed * self.schedule.period)
        if current and self._outcome.is_done(finished=queue.finished):
            self._end(time, "finished")
        elif self._pending and not queue.has_begun and time - self._pending.time > OUTDATED:
            self._moved_at = time  # the source has a timeout of its own
            self._report("holding", "waiting for the model's first answer")
        elif time - self._moved_at > (timeout := MAX_HOLD if self._answered else FIRST_HOLD):
            raise AtlasError(stale or f"no chunk for {timeout:g} s")
        elif not current and time - self._moved_at < FIRST_IMAGE:
            self._report("starting")
        elif stale or (current and not moved):
            self._report("holding", stale or "the next chunk is late")
        elif current or not self._has_waited:
            self._report("running" if current else "starting")

    def _request(self, queue: ActionQueue, feed: CameraFeed, time: float) -> None:
        state, source, prompt = self._port.sensors.state(), self._source, self._task
        assert state is not None
        # Speed uses up the margin, since the model misses grasps after a longer prefix.
        steps = math.ceil(max(MARGIN, self._speed) * self._latency * self._rate) + SPARE_STEPS
        if self._images_lapsed:  # the scene may have changed, so the old plan is not played on
            steps, self._images_lapsed = 2, False
        self._outcome.ask(finished=self._answered == self._run and queue.finished)
        images = feed.snapshot(source.image_size)
        prefix = queue.commit_prefix(min(steps, MAX_PREFIX))
        future = self._submit(lambda: source.chunk(Query(prompt, state, images(), prefix)))
        self._pending = PendingChunk(future, time, self._run, queue)

    def _collect(self, queue: ActionQueue, time: float) -> None:
        if self._pending is None:
            return
        future, sent_at, run, requester = self._pending
        if not future.done() or time - sent_at < (self._delay or 0):
            return
        self._pending = None
        if requester is not queue:
            return  # for a task that has ended
        if not np.isfinite((chunk := _result(future)).commands).all():
            raise AtlasError("the model gave a command that is not finite")
        check_reach(self._port.columns, chunk.commands, self._robot)
        if not queue.has_begun and time - sent_at > OUTDATED and not self._has_waited:
            self._has_waited = True
            return
        if run == self._run:
            self._outcome.hear(chunk)
        queue.switch_to(chunk)
        self._has_waited = False
        self._answered = run

    def _end(self, time: float, state: str, reason: str = "") -> None:
        self._stand(time)
        self._matching = None
        self._report(state, reason)

    def _stand(self, time: float) -> None:
        if self._queue and self._queue.has_begun:
            self._port.send(time, self._queue.advance(0)[0])  # a walking robot stands at once
        self._queue = None

    def _report(self, state: str, reason: str = "") -> None:
        values = {"state": state, "reason": reason, "run": str(self._run)}
        values |= {"needs": self._port.behavior}
        values |= {"task": self._task, "tasks": "\n".join(self._source.prompts.tasks)}
        level = Level.ERROR if state == "failed" else Level.OK
        status = Status(self._prompt, level, ": ".join(filter(None, [state, reason])), values)
        if status != self._status:
            self._status = status
            self._send_status(status)


def _asks_for_task(prompt: str) -> bool:
    if len(prompt) > MAX_PROMPT:
        raise AtlasError(f"a prompt has {MAX_PROMPT} characters at most")
    return bool(prompt.strip()) and not asks_to_stop(prompt)


def _result(future: Future[T]) -> T:
    if (error := future.exception()) and not isinstance(error, AtlasError):
        raise AtlasError(f"the model failed: {error!r:.300}")  # this process also balances
    return future.result()

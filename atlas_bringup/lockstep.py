"""The whole stack in one process, tick by tick: seeded, repeatable, and without ROS."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable
from typing import Any, TypeVar

from atlas_bringup.prompting import chosen_lbm, lbm_in_lockstep, load_lbm
from atlas_bringup.stack import Stack
from atlas_core import topics
from atlas_core.errors import AtlasError
from atlas_core.messages import Mode, Reply
from atlas_core.topics import Topic
from atlas_sim.cameras import CameraNode
from atlas_sim.node import SimNode
from atlas_sim.plant import Furnisher, Plant

INFERENCE_TIME = 0.002  # s, on top of the tick that every offer waits for the controller
START_UP_TIME = 0.5  # s

T = TypeVar("T")


class LocalBus:
    """Delivers within the process. A topic can be given a delay, or a filter that spoils it."""

    namespace = "/"

    def __init__(self) -> None:
        self.delays: dict[str, int] = {}  # ticks
        self.filters: dict[str, Callable[[Any], Any]] = {}  # one that returns None drops it
        self.latest: dict[str, Any] = {}
        self._queues: dict[str, list[deque[Any]]] = defaultdict(list)
        self._in_transit: dict[int, list[tuple[str, Any]]] = defaultdict(list)
        self._services: dict[str, Callable[[], Reply]] = {}
        self._tick = 0

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]:
        name = topic.name

        def send(message: Any) -> None:
            if name in self.filters and (message := self.filters[name](message)) is None:
                return
            if delay := self.delays.get(name):
                self._in_transit[self._tick + delay].append((name, message))
            else:
                self._deliver(name, message)

        return send

    def reader(self, topic: Topic[T]) -> Callable[[], T | None]:
        queue: deque[T] = deque(maxlen=topic.depth)
        if topic.latched and topic.name in self.latest:
            queue.append(self.latest[topic.name])
        self._queues[topic.name].append(queue)
        return lambda: queue.popleft() if queue else None

    def drop(self, reader: Callable[[], object]) -> None:
        """In lockstep, what nobody reads costs nothing."""

    def service(self, name: str, handler: Callable[[], Reply], *, urgent: bool = False) -> None:
        self._services[name] = handler

    def call(self, name: str) -> Reply:
        return self._services[name]()

    def advance(self) -> None:
        self._tick += 1
        for name, message in self._in_transit.pop(self._tick, ()):
            self._deliver(name, message)

    def _deliver(self, name: str, message: Any) -> None:
        self.latest[name] = message
        for queue in self._queues[name]:
            queue.append(message)


class Lockstep:
    """Starts with the robot held, supported. A `Stack` serves one of these at a time."""

    def __init__(self, stack: Stack, seed: int = 0, furnish: Furnisher | None = None) -> None:
        self.stack, self._seed, self._period = stack, seed, stack.robot.period
        self._furnish, self._identities = furnish, itertools.count()
        self.bus, self.time = LocalBus(), 0.0
        for topic in topics.OFFERS.values():
            self.bus.delays[topic.name] = 1 + round(INFERENCE_TIME / self._period)
        self.frozen: set[str] = set()  # nodes that are not stepped
        self._steps: dict[str, Callable[[], object]] = {}
        for name in ("sim", "controller", *stack.sources):
            self.restart(name)
        if lbm := chosen_lbm(stack.options):
            self.add("lbm", lbm_in_lockstep(stack, load_lbm(stack, lbm), self.bus).step)
        while self.mode != Mode.HOLD and self.time < START_UP_TIME:
            self.step()
        self.run(5 * self._period)

    @property
    def mode(self) -> str | None:
        return self.bus.latest.get(topics.MODE.name)

    def restart(self, name: str) -> None:
        """Put a new node in the place of the one of this name."""
        stack, identity = self.stack, f"{name}-{next(self._identities)}"
        if name == "sim":
            self.plant = Plant(stack.robot, stack.options.scene, self._seed, self._furnish)
            self._steps[name] = SimNode(self.plant, self.bus, identity).step
            self._steps["cameras"] = CameraNode(stack.robot, self.plant.model, self.bus).step
        elif name == "controller":
            self.controller = stack.controller_node(self.bus, identity)
            self._steps[name] = lambda: self.controller.step(self.time)
        else:
            self._steps[name] = stack.policy_node(name, self.bus).step
        self.frozen.discard(name)

    def add(self, name: str, step: Callable[[], object]) -> None:
        """Something more to step at every tick, after the nodes."""
        self._steps[name] = step

    def start(self, behavior: str) -> None:
        if not (reply := self.bus.call(topics.start_service(behavior))).success:
            raise AtlasError(reply.message)

    def step(self) -> None:
        self.time += self._period
        self.bus.advance()
        for name, step in self._steps.items():
            if name not in self.frozen:
                step()

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / self._period)):
            self.step()

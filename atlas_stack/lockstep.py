"""The whole stack in one process, tick by tick: seeded, repeatable, and without ROS."""

import itertools
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar

from atlas_core.arrays import Floats
from atlas_core.errors import AtlasError, unknown
from atlas_core.msgs import topics
from atlas_core.msgs.topics import Topic
from atlas_core.msgs.types import Mode, Reply, Status
from atlas_core.timing import Every
from atlas_perception.mapper import PERIOD as MAPPER_PERIOD
from atlas_perception.mapper import MapperNode
from atlas_policy.lbm.contract import ChunkSource
from atlas_sim.cameras import CameraNode
from atlas_sim.ground_truth import GroundTruth
from atlas_sim.node import SimNode
from atlas_sim.perturbations import Disturbance, Perturbations
from atlas_sim.plant import Plant, SpecEdit
from atlas_sim.range_sensors import RangeSensorNode
from atlas_stack.lbm import chosen_lbm, lbm_in_lockstep, load_lbm
from atlas_stack.options import has_obstacles
from atlas_stack.stack import Stack
from atlas_stack.world import plant_for

INFERENCE_TIME = 0.002  # s, on top of the tick that every offer waits for the controller
START_UP_TIME = 0.5  # s

T = TypeVar("T")
Watcher: TypeAlias = Callable[[Plant], None]


class LocalBus:
    """A bus that delivers within the process. A test can delay a topic, or filter its messages."""

    namespace = "/"

    def __init__(self) -> None:
        self.delays: dict[str, int] = {}  # ticks
        self.filters: dict[str, Callable[[Any], Any]] = {}  # one that returns None drops it
        self.latest: dict[str, Any] = {}
        self._queues: dict[str, list[deque[Any]]] = defaultdict(list)
        self._in_transit: dict[int, list[tuple[str, Any]]] = defaultdict(list)
        self.node = ""  # whose services are being made
        self.frozen: set[str] = set()  # nodes that answer no request
        self._services: dict[str, dict[str, Callable[[], Reply]]] = {}  # by name, and by node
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
        self._services.setdefault(name, {})[self.node] = handler

    def call(self, name: str) -> Reply:
        """As in ROS, every node that serves this name is asked, and one reply is returned."""
        if name not in self._services:
            raise AtlasError(unknown("service", name, self._services))
        served = self._services[name].items()
        replies = [handler() for node, handler in served if node not in self.frozen]
        return replies[-1] if replies else Reply(False, f"nobody answered {name}")

    def advance(self) -> None:
        self._tick += 1
        for name, message in self._in_transit.pop(self._tick, ()):
            self._deliver(name, message)

    def _deliver(self, name: str, message: Any) -> None:
        self.latest[name] = message
        for queue in self._queues[name]:
            queue.append(message)


class Lockstep:
    """Steps a stack's nodes in turn, and is a scenario's handle on them.

    The robot starts out supported, in `hold`. `truth` reads the simulator and `perturbations`
    disturbs it. A `Stack` serves one run at a time.

    Unless `mapping` says otherwise, rays are cast and mapped only in a scene with obstacles, or
    for a policy that sees and was asked for.
    """

    def __init__(
        self,
        stack: Stack,
        seed: int = 0,
        edit_spec: SpecEdit | None = None,
        *,
        mapping: bool | None = None,
    ) -> None:
        self.stack, self.robot = stack, stack.robot
        if mapping is None:
            mapping = stack.sees or has_obstacles(stack.options)
        self._mapping = mapping and bool(stack.robot.file.range_sensors)
        self._seed, self._period = seed, stack.robot.period
        self._edit_spec, self._identities = edit_spec, itertools.count()
        self.bus, self.time = LocalBus(), 0.0
        for topic in topics.OFFERS.values():
            self.bus.delays[topic.name] = 1 + round(INFERENCE_TIME / self._period)
        self.frozen = self.bus.frozen  # nodes that are not stepped either
        self._steps: dict[str, Callable[[], object]] = {}
        self._reporters: dict[str, Callable[[], Status]] = {}
        for name in ("sim", "controller", *stack.sources, *["mapper"] * self._mapping):
            self.restart(name)
        if lbm := chosen_lbm(stack.options):
            self.add_lbm(load_lbm(stack, lbm))
        while not self._is_up() and self.time < START_UP_TIME:
            self.step()
        self.run(5 * self._period)

    def _is_up(self) -> bool:
        return self.mode == Mode.HOLD and (topics.MAP.name in self.bus.latest or not self._mapping)

    @property
    def mode(self) -> str | None:
        return self.bus.latest.get(topics.MODE.name)

    @property
    def faults(self) -> Mapping[str, str]:
        """The controller's latched faults by name, each with its cause."""
        return self.controller.controller.supervisor.faults

    @property
    def failed_behavior(self) -> Status | None:
        """The newest behavior status, if it reports a failure."""
        status: Status = self.bus.latest[topics.BEHAVIOR_STATUS.name]
        return status if status.values["state"] == "failed" else None

    @property
    def is_derated(self) -> bool:
        """Whether the controller holds a drive's torque down because its winding is hot."""
        return bool(self.controller.controller.limiter.derated())

    def statuses(self) -> dict[str, Status]:
        """What each node that is not frozen says of itself now."""
        return {name: say() for name, say in self._reporters.items() if name not in self.frozen}

    def send(self, topic: Topic[T], message: T) -> None:
        self.bus.publisher(topic)(message)

    def send_velocity(self, velocity: Floats) -> None:
        """Commands a forward speed, a sideways speed and a yaw rate. The command soon expires."""
        self.send(topics.VELOCITY_COMMAND, velocity)

    def subscribe(self, topic: Topic[T]) -> Callable[[], T | None]:
        """Returns a function that takes the topic's oldest unread message, if there is one."""
        return self.bus.reader(topic)

    def call(self, service: str) -> Reply:
        return self.bus.call(service)

    def restart(self, name: str) -> None:
        """Put a new node in the place of the one of this name."""
        stack, identity = self.stack, f"{name}-{next(self._identities)}"
        self.bus.node = name
        if name == "sim":
            self.plant = plant_for(stack.robot, stack.options, self._seed, self._edit_spec)
            self.truth, self.perturbations = GroundTruth(self.plant), Perturbations(self.plant)
            node = SimNode(self.plant, self.bus, identity)
            self._steps[name], self._reporters[name] = node.step, node.status
            self._steps["cameras"] = CameraNode(stack.robot, self.plant.model, self.bus).step
            if self._mapping:
                sensors = RangeSensorNode(stack.robot, self.plant.model, self.bus, self._seed)
                self._steps["range_sensors"] = sensors.step
        elif name == "mapper":
            mapper, due = MapperNode(stack.robot, self.bus), Every(MAPPER_PERIOD)
            self._steps[name] = lambda: due(self.time) and mapper.step()
            self._reporters[name] = mapper.status
        elif name == "controller":
            self.controller = stack.controller_node(self.bus, identity)
            self._steps[name] = lambda: self.controller.step(self.time)
            self._reporters[name] = self.controller.status
        else:
            policy = stack.policy_node(name, self.bus)
            self._steps[name], self._reporters[name] = policy.step, policy.status
        self.bus.node = ""
        self.frozen.discard(name)

    def add(self, name: str, step: Callable[[], object]) -> None:
        """Adds something to step at every tick after the nodes, in place of any of that name."""
        self._steps[name] = step

    def add_lbm(self, source: ChunkSource) -> None:
        """Adds an LBM node that takes its action chunks from this source."""
        self.add("lbm", lbm_in_lockstep(self.stack, source, self.bus).step)

    def observe(self, watcher: Watcher | None) -> None:
        """Shows the plant to a watcher, such as a video writer, at every tick from now on."""
        if watcher:
            self.add("watcher", lambda: watcher(self.plant))

    def disturb(self, disturbance: Disturbance, thing: str) -> None:
        """Sets off a disturbance of a task that handles this thing."""
        ticks = disturbance.act(thing, self.truth, self.perturbations)
        self.add(f"disturbance-{next(self._identities)}", lambda: next(ticks, None))

    def start(self, behavior: str) -> None:
        """Starts a behavior, or raises the controller's refusal."""
        if not (reply := self.try_start(behavior)).success:
            raise AtlasError(reply.message)

    def try_start(self, behavior: str) -> Reply:
        return self.call(topics.start_service(behavior))

    def step(self) -> None:
        self.time += self._period
        self.bus.advance()
        for name, step in self._steps.items():
            if name not in self.frozen:
                step()

    def run(self, seconds: float) -> None:
        for _ in range(round(seconds / self._period)):
            self.step()

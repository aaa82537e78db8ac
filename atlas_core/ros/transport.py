"""The bus on ROS 2. All use of rclpy's private API is here; it is the same in Jazzy and Kilted.

rclpy's executor costs three times what the messages do, so readers take straight from their
subscriptions and services are polled.
"""

import atexit
import importlib
import importlib.metadata
import importlib.util
import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any, TypeVar

from atlas_core.errors import AtlasError, install_command
from atlas_core.msgs.cdr import Packer
from atlas_core.msgs.topics import Topic, ping_service
from atlas_core.msgs.types import Reply
from atlas_core.ros.dds_profile import dds_profile, is_local, open_profile
from atlas_core.ros.sockets import beyond_loopback, fall_quiet, open_sockets
from atlas_core.timing import Every

try:
    import rclpy
    import rclpy.exceptions
    import rclpy.lifecycle
    import rclpy.node
    from rcl_interfaces.msg import ParameterDescriptor
    from rcl_interfaces.srv import GetParameters
    from rclpy.impl.implementation_singleton import rclpy_implementation
    from rclpy.parameter import parameter_value_to_python
    from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
    from rclpy.serialization import deserialize_message
    from rclpy.signals import SignalHandlerOptions
    from std_srvs.srv import Trigger
except ModuleNotFoundError as error:
    raise AtlasError(
        f"ROS 2 is not available (no module '{error.name}'): source your ROS installation, "
        f"or run `{install_command('ros')}`"
    ) from None

T = TypeVar("T")

SERVICE_PERIOD = 0.05  # s between looks at the services that are not urgent
REPLY_PATIENCE = 2.0  # s for which a reply is sent again to a client that is not there
ASK_PERIOD = 0.5  # s after which a request for parameters is sent again
MAX_TRANSIT = 4.0  # s that a request may have been on its way: DDS repeats a lost one within 3 s
OVERTAKEN = Reply(False, "an e-stop may have come after this request was sent; ask again shortly")


@cache
def message_class(ros_type: str) -> Any:
    """The rclpy class of a type such as `sensor_msgs/msg/Imu`."""
    package, folder, name = ros_type.split("/")
    return getattr(importlib.import_module(f"{package}.{folder}"), name)


def _new(ros_type: str) -> Any:
    return message_class(ros_type)()


class RosBus:
    """A ROS 2 node that implements `Bus`, and is polled by its owner's loop."""

    def __init__(
        self,
        name: str,
        namespace: str = "",
        arguments: Sequence[str] = (),
        *,
        lifecycle: bool = False,
    ) -> None:
        node_class = rclpy.lifecycle.LifecycleNode if lifecycle else rclpy.node.Node
        self._context = rclpy.Context()
        middleware, others_sockets = rclpy.get_rmw_implementation_identifier(), open_sockets()
        try:
            no_handlers = SignalHandlerOptions.NO  # rclpy's own would swallow SIGTERM
            with dds_profile(middleware):
                rclpy.init(
                    args=list(arguments), context=self._context, signal_handler_options=no_handlers
                )
                self.node: Any = node_class(
                    name, namespace=namespace or None, context=self._context
                )
        except (RuntimeError, rclpy.exceptions.NameValidationException) as error:
            raise AtlasError(f"cannot start the ROS node '{name}': {error}") from None
        self._sockets = open_sockets() - others_sockets if "fastrtps" in middleware else set()
        self._subscriptions: dict[str, Any] = {}
        self._readers: dict[Callable[[], object], Any] = {}  # with their subscriptions
        self._clients: dict[str, Any] = {}
        self._urgent: list[Any] = []  # these two are our own services, without ROS's
        self._ordinary: list[Any] = []
        self._overtaken_at = -math.inf  # monotonic
        self._local = is_local()
        self._replies: list[tuple[float, Callable[[], None]]] = []  # unsent, each with its expiry
        self._services_due = Every(SERVICE_PERIOD)
        self._wait_set = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, self._context.handle)
        atexit.register(self.close)
        if self._local and (exposed := beyond_loopback(self._sockets)):
            self.close()
            raise open_profile(f"it listens at {exposed[0]}")

    @property
    def namespace(self) -> str:
        return self.node.get_namespace()

    def close(self) -> None:
        atexit.unregister(self.close)
        fall_quiet(self._sockets)
        self._wait_set.destroy_when_not_in_use()
        self.node.destroy_node()
        self._context.try_shutdown()

    def parameters(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """Declare read-only parameters, and return their values."""
        values = {}
        for name, default in defaults.items():
            fixed = ParameterDescriptor(read_only=True, dynamic_typing=True)
            values[name] = self.node.declare_parameter(
                name, "" if default == () else default, fixed
            ).value
        return values

    def publisher(self, topic: Topic[T]) -> Callable[[T], None]:
        if topic.codec.ros_type.startswith("tf2_msgs") and not importlib.util.find_spec("tf2_msgs"):
            return lambda _: None  # the pip build of ROS has no tf2
        # Reliable, so that readers of either reliability match; keep-last, so that it never blocks.
        depth = 1 if topic.latched else 8
        qos = _profile(topic, depth, ReliabilityPolicy.RELIABLE)
        publish = self.node.create_publisher(
            message_class(topic.codec.ros_type), topic.name, qos
        ).publish
        if topic.codec.packing:
            packer = Packer(topic.codec.packing)
            return lambda value: publish(packer.pack(value))
        message, write = _new(topic.codec.ros_type), topic.codec.write

        def send(value: T) -> None:
            write(value, message, _new)
            publish(message)

        return send

    def reader(self, topic: Topic[T]) -> Callable[[], T | None]:
        subscription = self._subscriptions[topic.name] = self._subscribe(topic, topic.depth)
        receive = self._receiver(topic, subscription)
        self._readers[receive] = subscription
        return receive

    def drop(self, reader: Callable[[], object]) -> None:
        self.node.destroy_subscription(self._readers.pop(reader))

    def _receiver(self, topic: Topic[T], subscription: Any) -> Callable[[], T | None]:
        take, kind, read = subscription.handle.take_message, subscription.msg_type, topic.codec.read

        def receive() -> T | None:
            taken = take(kind, False)
            return None if taken is None else read(taken[0])

        if topic.codec.packing is None:
            return receive
        packer = Packer(topic.codec.packing)

        def read_slowly(data: bytes) -> T:
            return read(deserialize_message(data, kind))

        def receive_packed() -> T | None:
            if (taken := take(kind, True)) is None:
                return None
            return packer.unpack(taken[0], read_slowly)

        return receive_packed

    def raw_reader(
        self, topic: Topic[Any], depth: int
    ) -> Callable[[], tuple[bytes, int, int] | None]:
        """Takes a message as CDR, with the wall times (ns) at which it was sent and received."""
        subscription = self._subscribe(topic, depth)

        def receive() -> tuple[bytes, int, int] | None:
            if (taken := subscription.handle.take_message(subscription.msg_type, True)) is None:
                return None
            return taken[0], taken[1]["source_timestamp"], taken[1]["received_timestamp"]

        return receive

    def wait(self, topic: Topic[Any], timeout: float) -> None:
        """Sleep until the reader of `topic` has a message, or for `timeout` seconds."""
        self._wait_set.clear_entities()
        self._wait_set.add_subscription(self._subscriptions[topic.name].handle)
        self._wait_set.wait(round(timeout * 1e9))

    def service(self, name: str, handler: Callable[[], Reply], *, urgent: bool = False) -> None:
        def answer(_: Any, response: Any) -> Any:
            reply = handler()
            response.success, response.message = reply.success, reply.message
            return response

        service = self.node.create_service(Trigger, name, answer)
        (self._urgent if urgent else self._ordinary).append(service)

    def serve(self) -> None:
        """Answer waiting requests, those of ROS's own parameter and lifecycle services too."""
        if self._services_due(time.monotonic()):
            self._answer(_requests(self.node.services))

    def serve_urgent(self) -> None:
        """Answer at once if an urgent request waits."""
        if urgent := _requests(self._urgent):
            self._answer([*urgent, *_requests(self.node.services)])

    def overtake(self) -> None:
        """Refuse the ordinary requests that were sent until now, whenever they arrive."""
        self._overtaken_at = time.monotonic()

    def _is_overtaken(self, header: Any) -> bool:
        """A sender's stamp is believed only if it is from this computer's clock."""
        age = (time.time_ns() - header.source_timestamp) / 1e9
        if not (self._local and age >= 0):
            age = MAX_TRANSIT
        return time.monotonic() - age < self._overtaken_at

    def _answer(self, requests: list[tuple[Any, Any, Any]]) -> None:
        """Urgent requests have the last word, or a reset that was waiting would undo an e-stop.

        No stamp can decide that: Cyclone and Zenoh set `received_timestamp` as a request is taken.
        """
        now = time.monotonic()
        requests.sort(key=lambda taken: (taken[0] in self._urgent, taken[2].received_timestamp))
        for service, request, header in requests:
            response = service.srv_type.Response()
            if service in self._ordinary and self._is_overtaken(header):
                response.success, response.message = OVERTAKEN.success, OVERTAKEN.message
            else:
                response = service.callback(request, response)
            if service in self._urgent:
                self.overtake()
            self._replies.append(
                (now + REPLY_PATIENCE, partial(service.send_response, response, header))
            )
        self._replies = [
            (end, send) for end, send in self._replies if not _sent(send) and now < end
        ]

    def call(self, name: str, timeout: float) -> Reply | None:
        """Call a Trigger service. None means that nobody answered in time."""
        deadline = time.monotonic() + timeout
        client, sequence = self._client(Trigger, name), None
        while time.monotonic() < deadline:
            if sequence is None and client.service_is_ready():
                sequence = client.handle.send_request(Trigger.Request())
            header, response = client.handle.take_response(Trigger.Response)
            if header is not None and header.request_id.sequence_number == sequence:
                return Reply(response.success, response.message)
            time.sleep(0.002)
        return None

    def ping(self, nodes: Iterable[str], timeout: float) -> None:
        """Wait until our publishers reach these nodes, or give up on those that are silent.

        DDS announces endpoints in the order of their making. So a reply to a client that is newer
        than our publishers, from a service that is newer than their readers, shows all matched.
        """
        deadline, names = time.monotonic() + timeout, list(map(ping_service, nodes))
        for name in names:
            self._client(Trigger, name)  # so that they are all discovered at once
        for name in names:
            self.call(name, deadline - time.monotonic())

    def ask_parameters(self, node: str, names: Sequence[str]) -> Callable[[], list[Any] | None]:
        """A function that gives another node's values once they have come, and never waits."""
        client = self._client(GetParameters, f"{node}/get_parameters")
        request, due, ours = GetParameters.Request(names=list(names)), Every(ASK_PERIOD), set()

        def answer() -> list[Any] | None:
            if client.service_is_ready() and due(time.monotonic()):
                ours.add(client.handle.send_request(request))
            header, response = client.handle.take_response(GetParameters.Response)
            if header is None or header.request_id.sequence_number not in ours:
                return None
            # A node that lacks one of them may answer with no values at all.
            return [parameter_value_to_python(v) for v in response.values] or [None] * len(names)

        return answer

    def _client(self, kind: Any, name: str) -> Any:
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        return self._clients[name]

    def has_readers(self, topic: Topic[Any]) -> bool:
        return self.node.count_subscribers(topic.name) > 0

    def _subscribe(self, topic: Topic[Any], depth: int) -> Any:
        sure = topic.latched or topic.reliable
        reliability = ReliabilityPolicy.RELIABLE if sure else ReliabilityPolicy.BEST_EFFORT
        kind, qos = message_class(topic.codec.ros_type), _profile(topic, depth, reliability)
        return self.node.create_subscription(kind, topic.name, lambda _: None, qos)


def _requests(services: Iterable[Any]) -> list[tuple[Any, Any, Any]]:
    taken = []
    for service in services:
        for _ in range(service.qos_profile.depth):
            request, header = service.handle.service_take_request(service.srv_type.Request)
            if header is None:
                break
            taken.append((service, request, header))
    return taken


def _sent(send: Callable[[], None]) -> bool:
    """rclpy only warns when the client is not there: it has gone, or is not yet discovered."""
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        send()
    return not warned


def _profile(topic: Topic[Any], depth: int, reliability: ReliabilityPolicy) -> QoSProfile:
    durability = DurabilityPolicy.TRANSIENT_LOCAL if topic.latched else DurabilityPolicy.VOLATILE
    return QoSProfile(depth=depth, reliability=reliability, durability=durability)

"""Polled services, between two buses on real DDS."""

import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from types import SimpleNamespace
from unittest.mock import MagicMock, Mock

import pytest
from live import PATIENCE, eventually, private_namespace
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.service import Service
from std_srvs.srv import Trigger

from atlas_bringup.nodes import controller
from atlas_captain.client import MATCH_TIME, Client
from atlas_core.msgs import topics
from atlas_core.msgs.types import Reply, Status
from atlas_core.ros import transport


def knows_a_caller(server, name):
    return server.node.get_publishers_info_by_topic(
        f"rq{server.namespace}/{name}Request", no_mangle=True
    )


def has_a_request(server, name):
    """Looks without taking it."""
    (service,) = (each for each in server.node.services if each.srv_name == name)
    waiting = rclpy_implementation.WaitSet(0, 0, 0, 0, 1, 0, server.node.context.handle)
    index = waiting.add_service(service.handle)
    waiting.wait(0)
    return waiting.is_ready("service", index)


@pytest.fixture
def served():
    """A server, the services that it has handled, and a way to ask without waiting."""
    namespace, handled = private_namespace(), []
    with (
        closing(transport.RosBus("server", namespace)) as server,
        closing(transport.RosBus("caller", namespace)) as caller,
    ):
        for name in ("start", "estop", "reset"):
            server.service(
                name,
                lambda name=name: handled.append(name) or Reply(True, ""),
                urgent=name == "estop",
            )

        def ask(name):
            client = caller.node.create_client(Trigger, name)
            eventually(client.service_is_ready, name)
            eventually(lambda: knows_a_caller(server, name), "the server to match it too")
            client.handle.send_request(Trigger.Request())
            eventually(lambda: has_a_request(server, name), "the request")
            return client

        yield server, handled, ask


@pytest.fixture
def restamp(monkeypatch):
    """Replaces stamps by what these clocks say as a request is taken."""
    take, clocks = transport._requests, {}

    def restamped(services):
        for service, request, header in take(services):
            stamps = {"source_timestamp": header.source_timestamp}
            stamps |= {key: clock() for key, clock in clocks.items()}
            yield service, request, SimpleNamespace(real=header, **stamps)

    send = Service.send_response
    monkeypatch.setattr(Service, "send_response", lambda s, r, header: send(s, r, header.real))
    monkeypatch.setattr(transport, "_requests", lambda services: list(restamped(services)))
    return clocks.update


def reply_to(client, server):
    take = client.handle.take_response
    return eventually(lambda: server.serve() or take(Trigger.Response)[1], "the reply")


@pytest.mark.parametrize("serve", [transport.RosBus.serve, transport.RosBus.serve_urgent])
def test_an_estop_has_the_last_word_where_requests_are_stamped_on_taking(served, serve, restamp):
    server, handled, ask = served
    restamp(received_timestamp=time.time_ns)
    for name in ("reset", "start", "estop"):
        ask(name)
    serve(server)
    assert handled == ["start", "reset", "estop"]


@pytest.mark.parametrize(
    ("local", "stamps"),
    [
        (True, {}),
        (True, {"source_timestamp": lambda: time.time_ns() + 10**12}),
        (False, {"source_timestamp": time.time_ns}),  # by a clock that is ahead, it looks new
    ],
)
def test_a_reset_that_arrives_after_a_later_estop_is_refused(
    served, restamp, monkeypatch, local, stamps
):
    server, handled, ask = served
    monkeypatch.setattr(server, "_local", local)
    monkeypatch.setattr(transport, "MAX_TRANSIT", PATIENCE)
    restamp(received_timestamp=time.time_ns, **stamps)
    late = ask("reset")
    ask("estop")
    server._answer(transport._requests(server._urgent))  # the reset is still on its way
    reply = reply_to(late, server)
    assert (handled, reply.success) == (["estop"], False)
    assert "e-stop" in reply.message


@pytest.mark.parametrize("local", [True, False])
def test_a_reset_that_is_surely_later_than_the_estop_is_obeyed(served, monkeypatch, local):
    server, handled, ask = served
    monkeypatch.setattr(server, "_local", local)
    monkeypatch.setattr(transport, "MAX_TRANSIT", PATIENCE if local else 0.0)
    ask("estop")
    server.serve_urgent()
    ask("reset")
    server.serve()
    assert handled == ["estop", "reset"]


def test_a_client_that_has_gone_is_obeyed_and_its_reply_is_given_up(served, monkeypatch):
    server, handled, ask = served
    monkeypatch.setattr(transport, "REPLY_PATIENCE", 0.3)
    ask("start").destroy()
    eventually(lambda: not server.node.count_clients("start"), "the client to be gone")
    server.serve()
    assert (handled, len(server._replies)) == (["start"], 1)
    eventually(lambda: server.serve() or not server._replies, "the reply to be dropped")
    assert handled == ["start"]


def test_the_remotes_estop_also_wins_over_a_waiting_reset(served, monkeypatch):
    server, handled, ask = served
    node = Mock(estops=0)
    node.step.side_effect = lambda _: setattr(node, "estops", 1)
    stack = MagicMock(**{"controller_node.return_value": node})
    monkeypatch.setattr(controller, "Stack", lambda _: stack)
    monkeypatch.setattr(server, "wait", lambda *_: None)
    waiting = ask("reset")
    controller.run(Mock(bus=server, interrupted_at=math.inf, running=Mock(side_effect=[1, 0])))
    assert (reply_to(waiting, server).success, handled) == (False, [])


def test_a_clients_first_target_waits_for_a_node_that_is_found_late(monkeypatch):
    monkeypatch.setattr("atlas_captain.client.DISCOVERY_TIME", PATIENCE)
    namespace = private_namespace()
    with ExitStack() as buses, ThreadPoolExecutor(1) as pool:
        captain, early = (
            buses.enter_context(closing(transport.RosBus(n, namespace))) for n in "ab"
        )
        early.publisher(topics.BEHAVIORS)(Status("behaviors"))
        for node in ("controller", "standby"):
            early.service(topics.ping_service(node), lambda: Reply(True, ""))
        client = Client(captain, PATIENCE)
        client.behaviors()
        sending, until = pool.submit(client.set_height, 0.8), time.monotonic() + 3 * MATCH_TIME
        eventually(lambda: early.serve() or time.monotonic() > until, "the time to pass")
        late = buses.enter_context(closing(transport.RosBus("policy", namespace)))
        heights = late.reader(topics.HEIGHT_COMMAND)
        late.service(topics.ping_service("policy"), lambda: Reply(True, ""))
        eventually(lambda: early.serve() or late.serve() or sending.done(), "the client")
        sending.result()
        assert eventually(heights, "the height", timeout=5) == 0.8

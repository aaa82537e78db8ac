"""Polled services, between two buses on real DDS."""

from contextlib import closing

import pytest
from live import eventually, private_namespace
from rclpy.impl.implementation_singleton import rclpy_implementation
from std_srvs.srv import Trigger

from atlas_core.msgs.types import Reply
from atlas_core.ros import transport as ros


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
        closing(ros.RosBus("server", namespace)) as server,
        closing(ros.RosBus("caller", namespace)) as caller,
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


def test_an_estop_does_not_overtake_a_waiting_reset(served):
    server, handled, ask = served
    for name in ("reset", "start", "estop"):
        ask(name)
    server.serve_urgent()
    assert handled == ["reset", "start", "estop"]


def test_a_client_that_has_gone_is_obeyed_and_its_reply_is_given_up(served, monkeypatch):
    server, handled, ask = served
    monkeypatch.setattr(ros, "REPLY_PATIENCE", 0.3)
    ask("start").destroy()
    eventually(lambda: not server.node.count_clients("start"), "the client to be gone")
    server.serve()
    assert (handled, len(server._replies)) == (["start"], 1)
    eventually(lambda: server.serve() or not server._replies, "the reply to be dropped")
    assert handled == ["start"]

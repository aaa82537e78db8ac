"""When a node's loop ends."""

from unittest.mock import Mock

import pytest

from atlas_stack import processes

pytest.importorskip("rclpy", reason="ROS is not installed")


def test_ctrl_c_waits_for_parking_although_the_dead_controllers_mode_has_vanished(monkeypatch):
    from atlas_bringup.nodes import context

    unread = ["walk"]
    bus = Mock(parameters=lambda defaults: defaults | {"driver": "ros2_control"})
    bus.reader.return_value = lambda: unread.pop() if unread else None
    monkeypatch.setattr(context, "RosBus", lambda *_, **__: bus)
    monkeypatch.setattr(context, "claim", Mock())
    node = context.NodeContext(processes.HARDWARE, [])
    assert node.running()
    unread.clear()  # DDS drops what a writer that has gone had sent
    node._interrupt()
    assert node.running()
    unread.append("passive")
    assert not node.running()

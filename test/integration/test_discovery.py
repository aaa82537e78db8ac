"""`--discovery localhost` is closed, or nothing starts."""

import os
import socket
from contextlib import closing

import pytest
import rclpy
from live import private_namespace

from atlas_bringup import cli, node
from atlas_core.errors import AtlasError
from atlas_core.ros import transport
from atlas_core.ros.dds_profile import LOOPBACK_PROFILE, PROFILE_VARIABLES, RANGE, dds_environment
from atlas_core.ros.sockets import beyond_loopback, open_sockets
from atlas_sim.emulators.__main__ import main as emulator
from atlas_stack import doctor, processes

REMEDY = "export RMW_IMPLEMENTATION=rmw_fastrtps_cpp"


@pytest.mark.parametrize("middleware", ["rmw_cyclonedds_cpp", "rmw_zenoh_cpp"])
def test_every_way_into_ros_refuses_other_middleware(middleware, monkeypatch, capsys, caplog):
    monkeypatch.setenv("RMW_IMPLEMENTATION", middleware)
    for words in (["up", "--check"], ["status"]):
        assert cli.main(words) != 0
        assert REMEDY in capsys.readouterr().err
    assert emulator(["ros2_control", "test_stand"]) == 2
    assert REMEDY in capsys.readouterr().err
    assert node.main(["controller"]) == processes.BAD_INPUT
    assert REMEDY in caplog.text
    assert REMEDY in doctor.check_ros()[0].remedy


def test_an_estop_is_sent_whatever_middleware_its_terminal_exports(monkeypatch, tmp_path):
    def bus(*_):
        raise SystemExit(dds_environment(os.environ["RMW_IMPLEMENTATION"]))

    monkeypatch.setattr(transport, "RosBus", bus)
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    monkeypatch.setenv(PROFILE_VARIABLES[0], str(tmp_path / "open.xml"))
    with pytest.raises(SystemExit, match=LOOPBACK_PROFILE.name):
        cli.main(["estop"])


def test_other_middleware_is_refused_as_an_installations_default_and_allowed_on_the_subnet(
    monkeypatch,
):
    monkeypatch.setattr(rclpy, "get_rmw_implementation_identifier", lambda: "rmw_zenoh_cpp")
    with pytest.raises(AtlasError, match=r"rmw_zenoh_cpp.*--discovery subnet"):
        transport.RosBus("refused")
    monkeypatch.setenv(RANGE, "SUBNET")
    assert dds_environment("rmw_zenoh_cpp") == {}


@pytest.mark.parametrize("name", ["fastdds.xml", "missing.xml"])
def test_a_users_profile_with_the_usual_transports_is_refused(name, monkeypatch):
    monkeypatch.setenv(PROFILE_VARIABLES[0], str(LOOPBACK_PROFILE.with_name(name)))
    with pytest.raises(AtlasError, match=f"{name} does not bind"):
        dds_environment("rmw_fastrtps_cpp")


@pytest.mark.parametrize("own_profile", [False, True])
def test_a_bus_binds_loopback_alone_and_restores_the_environment(own_profile, monkeypatch):
    for name in PROFILE_VARIABLES * own_profile:
        monkeypatch.setenv(name, str(LOOPBACK_PROFILE))
    environment, others = dict(os.environ), open_sockets()
    with closing(transport.RosBus("closed", private_namespace())):
        sockets = open_sockets() - others
        assert sockets
        assert not beyond_loopback(sockets)
    assert dict(os.environ) == environment


def test_a_bus_that_turns_out_to_listen_on_the_network_closes_again(monkeypatch):
    others = open_sockets()
    monkeypatch.setattr(socket.socket, "getsockname", lambda _: ("0.0.0.0", 7410))
    with pytest.raises(AtlasError, match=r"listens at 0\.0\.0\.0:7410"):
        transport.RosBus("open", private_namespace())
    assert open_sockets() <= others


def test_a_unitree_link_on_the_loopback_hears_no_other_interface():
    pytest.importorskip("cyclonedds", reason="the extra 'unitree' is not installed")
    from atlas_core.wire.unitree_dds import UnitreeLink

    before = open_sockets()
    link = UnitreeLink("lo", 77)
    devices = []
    for descriptor, _ in open_sockets() - before:
        with socket.socket(fileno=os.dup(descriptor)) as copy:
            if copy.family == socket.AF_INET:
                devices.append(copy.getsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, 16))
    assert set(devices) == {b"lo\0"}, link

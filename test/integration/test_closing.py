"""A process on the bus ends when it is told to."""

import signal
import socket
import subprocess
import sys
import time

from live import PATIENCE, eventually, private_namespace

from atlas_core.msgs import topics
from atlas_core.ros.transport import RosBus

# Subscribes to each topic that it is told.
PEER = """
import sys
from atlas_core.msgs import topics
from atlas_core.ros.transport import RosBus
bus = RosBus("peer", sys.argv[1])
for name in sys.stdin:
    bus.reader(getattr(topics, name.strip()))
    print(flush=True)
"""
STUCK_NODE = """
import sys, time
from atlas_bringup import node
from atlas_bringup.nodes import policy
from atlas_core.ros.transport import RosBus
policy.run = lambda context: None
RosBus.close = lambda bus: time.sleep(1000)
node.CLOSING_TIME = 1
node.main(["policy", "--ros-args", "-r", f"__ns:=/{sys.argv[1]}"])
"""


def test_a_closing_bus_hears_no_news_of_its_peers_and_leaves_other_sockets_alone(monkeypatch):
    """Such news, in the wrong microsecond, makes Fast DDS spin for ever."""
    namespace, heard = private_namespace(), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", PEER, namespace], **pipes) as peer,
        socket.socket(type=socket.SOCK_DGRAM) as own,
    ):

        def subscribe(name):
            print(name, file=peer.stdin, flush=True)
            peer.stdout.readline()

        def listen_and_destroy():
            subscribe("IMU")
            time.sleep(0.5)
            heard.append(bus.has_readers(topics.IMU))
            destroy()

        own.bind(("127.0.0.1", 0))
        bus = RosBus("leaver", namespace)
        subscribe("MODE")
        eventually(lambda: bus.has_readers(topics.MODE), "the peer")
        destroy = bus.node.destroy_node
        monkeypatch.setattr(bus.node, "destroy_node", listen_and_destroy)
        bus.close()
        assert heard == [False]
        own.sendto(b"still here", own.getsockname())
        own.settimeout(PATIENCE)
        assert own.recv(100) == b"still here"


def test_a_node_that_is_stuck_in_closing_ends_all_the_same():
    command = [sys.executable, "-c", STUCK_NODE, private_namespace()]
    assert subprocess.run(command, timeout=PATIENCE).returncode == -signal.SIGALRM

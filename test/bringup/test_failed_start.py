"""A node that cannot start still ends."""

import signal
import subprocess
import sys

# The context fails after making a bus, whose closing at exit is stuck.
NODE = """
import atexit, sys, time, types
from atlas_bringup import node
from atlas_core.errors import AtlasError
def fail(*_):
    atexit.register(time.sleep, 1000)
    raise AtlasError("a bad option")
sys.modules["atlas_bringup.nodes.context"] = types.SimpleNamespace(NodeContext=fail)
node.CLOSING_TIME = 1
node.main(["policy"])
"""


def test_a_half_made_node_that_is_stuck_in_closing_says_why_and_ends():
    ended = subprocess.run([sys.executable, "-c", NODE], capture_output=True, text=True, timeout=60)
    assert (ended.returncode, ended.stderr) == (-signal.SIGALRM, "[policy] a bad option\n")

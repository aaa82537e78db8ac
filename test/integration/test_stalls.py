"""Which failures of live tests are blamed on the machine."""

import signal
import time
from pathlib import Path

import pytest
from live import eventually
from stalls import STALL, MachineStalled, blaming_stalls


def fail_after(event):
    with blaming_stalls() as sentinel:
        event(sentinel)
        raise KeyError


def test_a_failure_during_a_stall_is_blamed_on_it():
    def stall(sentinel):
        eventually(lambda: len(list(Path(f"/proc/{sentinel.pid}/task").iterdir())) > 1, "it")
        for blow in (signal.SIGCONT, signal.SIGSTOP, signal.SIGCONT):
            sentinel.send_signal(blow)
            time.sleep(5 * STALL)

    with pytest.raises(MachineStalled) as raised:
        fail_after(stall)
    assert isinstance(raised.value.__cause__, KeyError)


def test_any_other_failure_stands():
    with pytest.raises(KeyError):
        fail_after(lambda sentinel: sentinel.kill())  # before it can see a true stall

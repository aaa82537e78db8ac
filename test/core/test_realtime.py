"""The simulator's priority, on a computer whose idle time is made up."""

import os
from types import SimpleNamespace

import pytest

from atlas_core import realtime


@pytest.mark.parametrize(
    ("granted", "asked"),
    [(os.SCHED_FIFO, [os.SCHED_FIFO, os.SCHED_OTHER, os.SCHED_FIFO]), (os.SCHED_OTHER, [])],
)
def test_a_priority_is_given_up_only_while_no_cpu_is_idle(granted, asked, monkeypatch):
    assert 0 < realtime.idle_seconds() <= realtime.idle_seconds()
    idle, policies = iter([0.0, 0.2, 0.21, 0.4]), []
    monkeypatch.setattr(realtime, "idle_seconds", lambda: next(idle))
    monkeypatch.setattr(os, "sched_getscheduler", lambda _: granted)
    monkeypatch.setattr(os, "sched_setscheduler", lambda _, policy, __: policies.append(policy))
    monkeypatch.setattr(realtime, "time", SimpleNamespace(monotonic=lambda: 0.0))
    backoff = realtime.PriorityBackoff()
    for now in (0.002, 0.3, 0.302, 0.6, 0.9):
        backoff.step(now)
    assert policies == asked

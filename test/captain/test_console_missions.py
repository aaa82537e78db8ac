"""The console's missions and flight logs, without a browser."""

import shutil
import threading
from pathlib import Path

import pytest
from console_rig import ConsoleRig, FakePage
from flight_logs import entry, write_log

from atlas_captain.console.log_reader import overview
from atlas_captain.mission.file import read_mission
from atlas_captain.mission.run import run_mission
from atlas_core.msgs import topics
from atlas_core.msgs.types import Status

WALKING = "steps: [start: walk, go_to: {x: 5, y: 0, yaw: 0}, do: park]\non_failure: {do: park}"


@pytest.fixture
def rig(biped_stack):
    return ConsoleRig(biped_stack)


def run(rig, page, text, action="run"):
    key = rig.node.mission_files.upload("m.yaml", text.encode())["key"]
    page.send("mission", action=action, key=key)


def drive_backwards(rig, page):
    page.velocity = (-0.1, 0, 0)


@pytest.mark.parametrize(
    ("interrupt", "mode", "reason"),
    [
        (lambda rig, page: page.send("stop"), "balance", "Ada stopped it"),
        (lambda rig, page: rig.node.estop("Bob"), "estop", "Bob pressed the e-stop"),
        (lambda rig, page: page.send("release"), "walk", "control was given up"),
        (lambda rig, page: rig.node.leave(page.page), "balance", "page was closed"),
        (lambda rig, page: rig.lockstep.call(topics.STOP), "balance", "was interrupted"),
        (drive_backwards, "walk", "the operator took over"),
    ],
)
def test_a_person_ends_a_mission_and_no_further_step_follows(rig, interrupt, mode, reason):
    ada, watcher, latest = FakePage(rig, "Ada"), FakePage(rig), rig.lockstep.bus.latest
    threads = set(threading.enumerate())
    run(rig, ada, WALKING)
    rig.run_until(lambda: "cmd_vel" in latest, 1)
    assert (watcher.frame["mission"]["goal"], watcher.frame["outsider"]) == ([5, 0, 0], "")
    interrupt(rig, ada)
    rig.run(0.2)
    mission = watcher.frame["mission"]
    assert (rig.mode, mission["state"], mission["failed"]) == (mode, "stopped", [1])
    assert (reason in mission["reason"], latest["cmd_vel"][0] <= 0) == (True, True)
    for thread in set(threading.enumerate()) - threads:
        thread.join(30)
        assert not thread.is_alive()


def test_a_failed_step_is_followed_by_those_for_failure(rig):
    run(rig, page := FakePage(rig), "steps: [do: backflip, stop]\non_failure: {start: walk}")
    rig.run_until(lambda: (page.frame["mission"] or {}).get("state") == "failed", 2)
    mission = page.frame["mission"]
    assert (rig.mode, mission["failed"], mission["step"]) == ("walk", [0], 2)
    assert (
        page.log[-1] == "mission m.yaml failed: backflip refused: the robot must be balancing first"
    )


def test_a_watcher_may_check_a_mission_but_not_run_one(rig):
    ada, bob = FakePage(rig), FakePage(rig)
    ada.send("take")
    run(rig, bob, WALKING, "check")
    run(rig, bob, WALKING)
    bob.send("go_to", x=1, y=0, yaw=0)
    bob.send("approach", behavior="fridge")
    ada.send("mission", action="run", key="another")
    ada.send("approach", behavior="walk")
    rig.run(0.2)
    assert (bob.checks, len(bob.refusals), rig.mode) == ([""], 3, "hold")
    assert "no longer open" in ada.refusals[0]
    assert "no load to approach" in ada.refusals[1]


def test_an_e_stop_voids_a_mission_that_was_sent_before_it(rig):
    run(rig, page := FakePage(rig), WALKING)
    page.send("approach", behavior="fridge")
    page.send("estop")
    rig.run(0.1)
    assert (rig.mode, page.frame["mission"]) == ("estop", None)


def test_a_mission_from_elsewhere_shows_as_such_until_it_ends_or_falls_silent(rig, tmp_path):
    (file := tmp_path / "theirs.yaml").write_text("steps: [start: walk, wait: 0.2]")
    page, shown = FakePage(rig), set()

    def watch():
        rig.node.step(rig.lockstep.time)
        shown.add(page.frame["outsider"])

    rig.lockstep.add("console", watch)
    run_mission(read_mission(file), rig.link.client())
    rig.lockstep.add("console", lambda: None)
    rig.run(0.1)
    assert "Mission theirs.yaml runs from elsewhere, step 2 of 2: wait 0.2 s" in shown
    assert (page.frame["outsider"], page.log[-1]) == ("", "mission theirs.yaml succeeded")

    rig.lockstep.send(topics.MISSION_STATUS, Status("killed", values={"state": "running"}))
    rig.run(0.1)
    page.send("go_to", x=1, y=0, yaw=0)
    rig.run(2.1)
    assert page.refusals == ["mission killed runs from elsewhere; stop it first"]
    assert (page.frame["outsider"], page.log[-1]) == ("", "mission killed has gone silent")


def test_a_runs_faults_are_found_whether_it_is_whole_or_still_being_written(tmp_path):
    fault, entries = "tilted by 1.00 rad", []
    for second in range(4):
        values = {"fault fall": fault} if second == 1 else {}
        status = Status("controller", values=values)
        entries += [
            entry(topics.LATCHED_FAULTS, Status("c", values=status.faults), second),
            entry(topics.DIAGNOSTICS, (0.0, [status]), second),
        ]
    (segment,) = (folder := write_log(tmp_path, entries)).glob("*.mcap")
    expected = {"robot": "", "seconds": 3, "faults": [["fall", "tilted by 57°"]]}
    assert overview(folder) == expected
    segment.write_bytes(segment.read_bytes()[:-30])
    assert overview(folder) == expected
    segment.write_bytes(b"")
    assert "empty" in overview(folder)["problem"]


def test_a_log_of_the_first_release_is_listed(tmp_path):
    samples = Path(__file__).parents[1] / "samples"
    assert overview(shutil.copytree(samples / "flight_log", tmp_path / "run"))["seconds"] > 0

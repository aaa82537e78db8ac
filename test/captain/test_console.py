"""The console's node, with pages that need no browser."""

import threading
from unittest.mock import Mock

import numpy as np
import pytest
from console_rig import ConsoleRig, FakePage
from demonstrations import demonstration, record
from lbm_rig import Raiser, embodiment

from atlas_captain.console.demonstrations import Demonstrations
from atlas_captain.console.event_log import EventLog
from atlas_captain.console.review import DatasetBrowser
from atlas_captain.console.service_calls import ServiceCalls
from atlas_captain.console.stages import StageTracker
from atlas_captain.console.wording import plain, recovery_advice
from atlas_core.behavior_clock import BehaviorClock
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Reply
from atlas_data.dataset import reviews, tables
from atlas_data.dataset.reader import Dataset
from atlas_stack.lbm import lbm_in_lockstep
from atlas_stack.options import Options
from atlas_stack.stack import Stack


@pytest.fixture
def rig(biped_stack):
    rig = ConsoleRig(biped_stack)
    rig.waits_for_pages = False
    return rig


@pytest.fixture
def ada(rig):
    """She has started `walk`."""
    page = FakePage(rig, "Ada")
    page.send("start", behavior="walk")
    rig.run(0.2)
    return page


def last_velocity(rig):
    return list(rig.lockstep.bus.latest.get(topics.VELOCITY_COMMAND.name, []))


def test_others_watch_and_may_only_e_stop(rig, ada):
    bob = FakePage(rig)
    bob.velocity = (1, 0, 0)
    for kind in ("take", "release", "stop", "reset_scene"):
        bob.send(kind)
    rig.run(0.2)
    assert (bob.frame["operator"], bob.frame["in_control"], len(bob.refusals)) == ("Ada", False, 4)
    rig.node.leave(bob.page)
    rig.run(0.1)
    assert (rig.mode, last_velocity(rig)) == ("walk", [])
    FakePage(rig).send("estop")
    rig.run(0.1)
    assert rig.mode == "estop"


def test_the_advice_after_a_fall_leads_back_to_walking(rig, ada):
    assert ada.frame["advice"] == ""
    ada.send("estop")
    rig.run(3)
    assert "press Reset, then start “get up” or press Reset scene" in ada.frame["advice"]
    ada.send("reset")
    rig.run(0.6)
    assert ada.frame["advice"] == "The robot is down: start “get up” or press Reset scene"
    ada.send("start", behavior="get_up")
    rig.run(0.2)
    assert (rig.mode, ada.frame["advice"]) == ("get_up", "")
    rig.run_until(lambda: rig.mode == "walk")


def test_no_start_waits_for_a_controller_that_is_away(rig, ada):
    rig.run_until(lambda: ada.frame["mode"])
    rig.link._report = lambda _: None
    rig.run_until(lambda: not ada.frame["mode"])
    ada.send("start", behavior="balance")
    rig.run(0.2)
    assert (rig.mode, ada.refusals) == ("walk", ["no controller is up; try again once it is"])


def test_a_reset_clears_the_refusals_that_asked_for_it(rig, ada):
    ada.send("estop")
    ada.send("start", behavior="get_up")
    rig.run(0.2)
    assert "reset first" in str(ada.frame["behaviors"])
    ada.send("reset")
    rig.run(0.2)
    assert "reset first" not in str(ada.frame["behaviors"])


def test_a_real_robot_that_cannot_get_up_is_to_be_hoisted(biped_stack):
    behaviors = biped_stack.behaviors.values()
    assert recovery_advice(0.1, behaviors, latched=True, simulated=False) == ""
    others = [behavior for behavior in behaviors if behavior.name != "get_up"]
    advice = recovery_advice(1.6, others, latched=False, simulated=False)
    assert advice == "The robot is down: hoist it and start “hold”"


def test_a_lost_link_stops_the_robot_and_what_comes_late_is_ignored(rig, ada):
    ada.velocity = (0.5, 0, 0)
    rig.run(0.2)
    ada.answers, seen = False, ada.frame["time"]
    rig.run(0.7)
    assert (rig.mode, last_velocity(rig)) == ("walk", [0.5, 0, 0])
    ada.send("ack", seen=seen, velocity=(0.9, 0, 0))
    rig.run(0.5)
    assert (rig.mode, last_velocity(rig), rig.node.operator) == ("balance", [0, 0, 0], None)
    assert rig.lockstep.failed_behavior.values["ended_by"] == "link"
    ada.send("start", behavior="walk")
    rig.run(0.1)
    assert rig.mode == "balance"


def test_a_stall_of_the_console_is_not_taken_for_a_lost_link(rig, ada):
    ada.answers = False
    rig.run(0.03)
    rig.link.sleep(1.1)
    rig.run(0.03)
    assert rig.node.operator is ada.page


def test_a_start_that_was_held_up_is_not_done(rig):
    page = FakePage(rig)
    page.answers = False
    rig.run(1.1)
    page.send("start", behavior="walk")
    rig.run(0.1)
    assert (rig.mode, "was not done" in page.refusals[0]) == ("hold", True)


def test_nothing_that_was_sent_before_an_e_stop_undoes_it(rig, ada):
    for kind in ("reset", "estop"):
        ada.send(kind)
    rig.run(0.1)
    assert rig.mode == "estop"


def test_an_e_stop_passes_a_call_that_hangs_and_is_repeated_after_it():
    called, entered, let_go, done = [], threading.Event(), threading.Event(), threading.Semaphore(0)

    class Link:
        def call(self, name, timeout):
            if name == topics.RESET:
                entered.set()
                let_go.wait(30)
            called.append(name)
            done.release()
            return Reply(True, name)

    calls = ServiceCalls(Link(), [], threads=True)
    calls.call(topics.RESET)
    calls.call(topics.start_service("walk"))
    entered.wait(30)
    calls.estop()
    assert done.acquire(timeout=30)
    let_go.set()
    assert all(done.acquire(timeout=30) for _ in range(2))
    calls.close()
    assert called == [topics.ESTOP, topics.RESET, topics.ESTOP]


@pytest.mark.parametrize("way", ["forward", "right"])
def test_a_push_moves_the_robot_that_way(way, rig, ada):
    ada.send("push", way=way)
    rig.run(0.3)
    expected = {"forward": [1, 0], "right": [0, -1]}[way]
    assert rig.plant.true_odometry().linear_velocity[:2] @ np.array(expected) > 0.25
    assert not rig.plant.data.xfrc_applied.any()


def test_bad_requests_are_refused_with_their_cause_and_move_nothing(rig):
    page = FakePage(rig)
    wrong = {
        "no Large Behavior Model": ("prompt", {"text": "tidy up"}),
        "did you mean 'walk'": ("start", {"behavior": "wlak"}),
        "velocity": ("ack", {"seen": 0, "velocity": [float("nan"), 0, 0]}),
        "start whole_body": ("drag", {"part": "torso", "shift": [0, 0, 1], "turn": [0, 0, 0]}),
        "follows targets": ("episode", {"action": "begin", "prompt": "wave"}),
        "no episode": ("episode", {"action": "keep"}),
        "no tracker": ("calibrate", {}),
        "fly": ("fly", {}),
    }
    for cause, (kind, fields) in wrong.items():
        page.send(kind, **fields)
        rig.run(0.03)
        assert cause in page.refusals.pop()
    for text in ("", "[]", "[" * 10_000, '{"type": "watch", "name": "\\ud800"}'):
        rig.node.receive(page.page, text)
    assert (len(page.refusals), rig.mode) == (4, "hold")


def test_a_fault_is_shown_with_its_cause(rig, ada):
    rig.lockstep.frozen.add("policy")
    rig.run(0.7)
    assert "expired" in ada.frame["faults"]["policy lost"]
    assert [row[3] for row in ada.frame["behaviors"] if row[0] == "walk"] == ["failed"]
    assert [line for line in ada.log if line.startswith("fault policy lost: ")] != []


def test_an_e_stop_is_logged_with_whoever_pressed_it(rig, ada):
    FakePage(rig, "Bob").send("estop")
    rig.run(0.1)
    ada.send("reset")
    rig.run(0.1)
    rig.lockstep.call(topics.ESTOP)
    rig.run(0.1)
    pressed = [line for line in ada.log if "E-STOP" in line]
    assert pressed == ["E-STOP pressed by Bob", "E-STOP from outside the console"]


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        ("tilted by 0.62 rad, and the limit is 0.5; so", "tilted by 36°, and the limit is 29°; so"),
        (
            "it turns at 1.00 rad/s, and the limit is 0.6",
            "it turns at 57°/s, and the limit is 34°/s",
        ),
        ("the knee is -0.45 rad from home", "the knee is -26° from home"),
        ("Walk where cmd_vel steers", "Walk where you steer"),
        ("2 radios at 0.5 m/s, and the limit is 0.3", "2 radios at 0.5 m/s, and the limit is 0.3"),
    ],
)
def test_messages_are_reworded_for_a_captain(said, shown):
    assert plain(said) == shown


def test_a_carry_shows_its_stages_and_when_heat_will_end_it(biped_stack):
    stages, records = StageTracker(np.array([120.0, 120.0])), biped_stack.behaviors
    stages.clock = lift = BehaviorClock.start("fridge", records["fridge"], 5.0)
    assert stages.view(records, 9.0) == {"name": "Lifting the load", "left": 6, "seconds": 10}
    for time in range(10, 21):  # the cooler joint is the first to come within 28 K of its limit
        stages.hear_temperatures(np.array([80 + 0.1 * time, 20 + 2.0 * time]), time)
    assert stages.view(records, 20.0) == {"name": "Carrying the load", "heat": 16}
    stages.clock = lift.leaving(21.0)
    assert stages.view(records, 24.0)["left"] == 7
    stages.clock = lift.leaving(9.0)
    assert stages.view(records, 10.0) == {"name": "Setting the load down", "left": 3, "seconds": 4}


def test_a_prompt_starts_the_lbm_and_a_handle_takes_over_from_it():
    rig = ConsoleRig(stack := Stack(Options("test_stand")))
    lbm, latest = Raiser(stack.robot), rig.lockstep.bus.latest
    rig.lockstep.add("lbm", lbm_in_lockstep(stack, lbm, rig.lockstep.bus).step)
    (page := FakePage(rig)).send("prompt", text="raise")
    rig.run_until(lambda: latest["prompt_status"].values["state"] == "running", 1.5)
    page.send("drag", part="right_hand", shift=[0, 0, 0.1], turn=[0, 0, 0], done=True)
    rig.run(0.2)
    assert (lbm.queries[0].prompt, page.frame["prompt"]["state"]) == ("raise", "idle")
    assert page.log[-2:] == ["prompt “raise” started", "prompt “raise” was cancelled"]


def test_a_refused_prompt_starts_nothing_and_driving_takes_over_from_an_lbm_that_steers(rig):
    stack, latest = rig.lockstep.stack, rig.lockstep.bus.latest
    lbm = Raiser(stack.robot)
    lbm.embodiment = embodiment(stack.robot, walking=True)
    rig.lockstep.add("lbm", lbm_in_lockstep(stack, lbm, rig.lockstep.bus).step)
    (page := FakePage(rig)).send("prompt", text="never raise")
    before = rig.mode
    rig.run(0.6)
    assert page.log[-1] == "prompt “never raise” failed: it says what not to do"
    assert rig.mode == before
    page.send("prompt", text="raise")
    rig.run_until(lambda: latest["prompt_status"].values["state"] == "running", 1.5)
    page.velocity = (0.2, 0, 0)
    rig.run(0.2)
    assert (page.log[-1], latest["cmd_vel"][0]) == ("prompt “raise” was cancelled", 0.2)


def test_an_episode_outlives_its_operator_and_notes_reach_the_next(tmp_path):
    rig = ConsoleRig(Stack(Options("test_stand", demonstrations=str(tmp_path))))
    (page := FakePage(rig, "Ada")).send("start", behavior="whole_body")
    for action in ("begin", "discard", "begin", "keep", "begin"):
        rig.run(0.14)
        page.send("episode", action=action, prompt="wave")
    rig.run(0.14)
    page.send("release")
    (folder,) = tmp_path.iterdir()
    reviews.review(folder, 0, note="slower, please")
    rig.run(1.1)
    whole, cut = Dataset(folder).episodes
    assert (whole.labels, whole.is_usable, cut.is_usable) == ({"operator": "Ada"}, True, False)
    assert cut.labels == {"operator": "Ada", "cut_short": "control was given up"}
    episode = page.frame["episode"]
    assert (episode["seconds"], episode["notes"], page.refusals) == (
        None,
        [[0, "slower, please"]],
        [],
    )


def test_whatever_cuts_an_episode_short_keeps_it_and_says_so(tmp_path):
    rig = ConsoleRig(Stack(Options("test_stand", demonstrations=str(tmp_path))))
    page, filters = FakePage(rig), rig.lockstep.bus.filters
    endings = {
        "the behavior ended": lambda: page.send("stop"),
        "no fresh image": lambda: filters.update({"camera/left/image_raw": lambda _: None}),
    }
    for index, (cause, end) in enumerate(endings.items()):
        page.send("start", behavior="whole_body")
        rig.run(0.1)
        page.send("episode", action="begin", prompt="wave")
        rig.run(0.14)
        assert page.frame["episode"]["notice"] == ""
        end()
        rig.run_until(lambda: page.frame["episode"]["notice"], 0.5)
        assert cause in page.frame["episode"]["notice"]
        assert f"as episode {index}" in page.frame["episode"]["notice"]
    for action in ("begin", "keep", "begin"):  # without a picture, there is nothing to keep
        page.send("episode", action=action)
    rig.run(0.03)
    assert page.refusals == ["an episode needs at least one frame"]
    filters.clear()
    rig.run(0.14)
    rig.node.close()
    (folder,) = tmp_path.iterdir()
    causes = [episode.labels["cut_short"][:14] for episode in Dataset(folder).episodes]
    assert causes == ["the behavior e", "no fresh image", "the console en"]


def test_the_head_is_left_alone_for_another_program_and_once_it_is_aimed():
    rig = ConsoleRig(Stack(Options("test_stand")))
    page = FakePage(rig)
    rig.lockstep.start("whole_body")
    rig.run(0.1)
    page.send("look", yaw=0.1, pitch=0)
    page.send("drag", part="right_hand", shift=[0, 0, 0.01], turn=[0, 0, 0], done=True)
    rig.run(0.4)
    assert page.frame["teleop"]["head"] == pytest.approx([0.1, 0], abs=0.03)


def test_notes_stay_with_their_dataset_and_a_refused_one_holds_no_topic(tmp_path):
    rig = ConsoleRig(Stack(Options("test_stand", demonstrations=str(tmp_path))))
    rig.run(0.1)
    whole_body = rig.link.client().records()["whole_body"]
    name = f"{rig.settings.robot.file.name}_test_stand_whole_body"
    reviews.review(record(tmp_path / name, demonstration(0, 11)), 0, note="slower")
    link = Mock(wraps=rig.link)
    episodes = Demonstrations(rig.settings, link, EventLog())

    episodes.follow(whole_body)
    with pytest.raises(AtlasError, match="cannot add to this dataset"):
        episodes.begin("wave", "Ada")
    assert link.drop.call_count == link.reader.call_count > 0
    assert episodes.view(0.0)["notes"] == [[0, "slower"]]
    episodes.follow(whole_body.model_copy(update={"name": "another"}))
    assert episodes.view(5.0)["notes"] == []


def test_a_verdict_does_not_read_the_whole_dataset_again(tmp_path, monkeypatch):
    shelf, shown = (
        DatasetBrowser(record(tmp_path / "set", demonstration(0, 11))),
        demonstration(1, 11),
    )
    assert len(shelf.summary("set")["episodes"]) == 1
    record(tmp_path / "set", shown)
    assert len(shelf.summary("set")["episodes"]) == 2
    monkeypatch.setattr(tables, "episode_records", None)
    assert shelf.decide(b'{"rejected": true}', "set", 1)["rejected"]
    reviews.review(tmp_path / "set", 0, note="from elsewhere")
    assert shelf.summary("set")["episodes"][0]["note"] == "from elsewhere"

"""Chunks become a steady stream of targets, and whatever goes wrong holds the robot still."""

import os
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from lbm_rig import Raiser, embodiment

from atlas_bringup.scripting import simulate
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.command_columns import Columns
from atlas_core.msgs.types import JointValues
from atlas_core.rotations import in_heading_frame, rotate_about_z
from atlas_policy.lbm.contract import EXECUTED, Chunk, Embodiment, TaskVerdict
from atlas_policy.lbm.features import FeatureCodec
from atlas_policy.lbm.prompts import PromptMatcher
from atlas_sim.gl import working_backend
from atlas_stack.lbm import _giving_way, check_speed, lbm_in_lockstep
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.processes import ALL, POLICY
from atlas_stack.stack import Stack

CAMERA, HAND = topics.camera("left").name, topics.POSE_TARGETS["left_hand"].name


@pytest.fixture(scope="module")
def stack():
    return Stack(Options("test_stand"))


class Rig:
    def __init__(self, stack, top=np.inf, rate=30):
        self.run, self.source, self.sent = Lockstep(stack), Raiser(stack.robot, top), []
        self.source.embodiment = self.source.embodiment.model_copy(update={"rate": rate})
        filters, grey = self.run.bus.filters, np.full((32, 32, 3), 99, np.uint8)
        filters[CAMERA] = lambda image: replace(image, rgb=lambda: grey)
        filters[HAND] = lambda target: (
            self.sent.append((target.stamp, target.position[2])) or target
        )
        self.node = lbm_in_lockstep(stack, self.source, self.run.bus)
        self.run.add("lbm", self.node.step)
        self.run.start("whole_body")

    def prompt(self, text, seconds):
        self.run.bus.publisher(topics.PROMPT)(text)
        self.run.run(seconds)

    @property
    def status(self):
        return self.run.bus.latest[topics.PROMPT_STATUS.name].message

    @property
    def steps(self):
        return np.diff(np.array(self.sent)[:, 1]) / Raiser.STEP


@pytest.mark.parametrize("speed", [1, 1.5, 2])
def test_chunks_join_without_a_gap_or_a_jump(stack, speed):
    rig = Rig(stack)
    rig.run.bus.publisher(topics.PROMPT_SPEED)(speed)
    rig.prompt("raise", 2.2)
    assert len(rig.source.queries) == 1 + int(2.05 * 30 * speed / EXECUTED)
    assert np.diff(np.array(rig.sent)[:, 0]) == pytest.approx(1 / 30, abs=0.002)
    assert rig.steps[4:] == pytest.approx(speed)


@pytest.mark.parametrize(("theirs", "during"), [(1.0, 2.0), (0.5, 0.5), (3.0, 3.0)])
def test_a_quick_task_raises_the_hands_limit_unless_somebody_has_set_it(stack, theirs, during):
    rig = Rig(stack)
    limit = rig.run.controller.controller.task_space.speed_limit
    rig.run.send(topics.SPEED_LIMIT, theirs)
    rig.run.send(topics.PROMPT_SPEED, 2.0)
    rig.prompt("raise", 0.2)
    assert limit.value == during
    rig.prompt("stop", 0.1)
    assert limit.value == theirs


def test_the_prompt_changes_in_mid_task_and_the_task_ends_when_the_model_says_so(stack):
    rig = Rig(stack, top=1.0)
    rig.prompt("lower", 0.5)
    rig.prompt("raise", 0.6)
    assert set(rig.steps[4:].round(6)) == {-1, 1}
    rig.source.top = rig.sent[-1][1]
    rig.run.run(1.0)
    assert rig.status == "finished"
    assert rig.sent[-1][0] < rig.run.time - 0.1


UNDER_WAY, DONE, ABSENT, FAILED = TaskVerdict


@pytest.mark.parametrize(
    ("top", "verdicts", "status", "looks"),
    [
        (0, [FAILED, FAILED, DONE], "finished", 3),
        (0, [FAILED], "failed: it looked 3 times, and the task is not done", 4),
        (np.inf, [ABSENT], "failed: it looked, and the thing is not there", 3),
        (np.inf, [ABSENT, ABSENT, DONE, UNDER_WAY], "failed: it tried for 1 s, and the task", 4),
    ],
)
def test_a_model_that_judges_must_have_seen_its_task_done(stack, top, verdicts, status, looks):
    rig = Rig(stack, top)
    rig.source.verdicts, rig.source.longest = verdicts, 0.45 if top else 9
    rig.prompt("raise", 0.2)
    while rig.status == "running" and rig.run.time < 3:
        rig.run.run(0.1)
    assert (rig.status[: len(status)], len(rig.source.queries)) == (status, looks)


def test_a_prompt_that_was_learned_in_other_columns_gets_their_behavior(monkeypatch):
    def load(stack, _):
        source, names = Raiser(stack.robot), ("neck_pitch",)
        source.embodiment = embodiment(stack.robot, cameras=())
        nodding = Embodiment(robot_type="", cameras=(), state=names, action=names)
        source.other_embodiments, raising = {"nod": nodding}, source.chunk
        nod = Chunk(np.full((48, 1), 0.3), np.arange(48) > 9)
        source.chunk = lambda query: nod if query.prompt == "nod" else raising(query)
        return source

    monkeypatch.setattr("atlas_stack.lockstep.load_lbm", load)
    with simulate("test_stand", scene="stool") as robot:
        assert robot.prompt("raise").values["needs"] == robot.running() == "whole_body"
        assert robot.prompt("nod").values["needs"] == robot.running() == "joint_space"
        assert robot.wait_for_prompt(1).message == "finished"
        assert robot.sim.data.joint("neck_pitch").qpos[0] > 0.2


def test_it_takes_images_only_from_a_prompt_until_its_behavior_ends(stack):
    rig, dropped = Rig(stack), []
    rig.run.bus.drop = dropped.append
    rig.run.run(0.1)
    assert not rig.run.bus._queues[CAMERA]
    rig.prompt("raise", 0.1)
    rig.prompt("lower", 0.1)
    assert (len(rig.run.bus._queues[CAMERA]), len(dropped)) == (1, 0)
    rig.run.bus.call(topics.STOP)
    rig.run.run(0.1)
    assert len(dropped) == 1


def test_a_stale_camera_holds_the_robot_until_it_is_back(stack):
    rig = Rig(stack)
    rig.prompt("raise", 0.4)
    rig.run.frozen.add("cameras")
    rig.run.run(0.6)
    assert rig.status == f"holding: no fresh image on {CAMERA}"
    assert not rig.steps[-8:].any()
    rig.run.frozen.clear()
    rig.run.run(0.1)
    assert rig.steps[-3:].sum() < 1.1  # no more of the plan from before
    rig.run.run(0.2)
    assert (rig.status, rig.steps[-1], rig.steps.max()) == ("running", *[pytest.approx(1)] * 2)


def test_a_late_chunk_holds_the_robot_where_that_chunk_will_take_over(stack):
    rig, late = Rig(stack), Future()
    rig.prompt("raise", 0.4)
    work = []
    rig.node._submit = lambda job: work.append(job) or late
    rig.run.run(1.2)
    assert rig.status == "holding: the next chunk is late"
    assert not rig.steps[-5:].any()
    late.set_result(work[0]())
    rig.run.run(0.2)
    assert (rig.steps[-1], rig.steps.max()) == pytest.approx((1, 1))


@pytest.mark.parametrize(("rate", "sent", "chunks"), [(10, 30, 2), (50, 50, 3)])
def test_a_model_is_played_at_its_own_rate(stack, rate, sent, chunks):
    rig = Rig(stack, rate=rate)
    rig.prompt("raise", 1.3)
    (start, low), (end, high) = rig.sent[1], rig.sent[-1]
    assert (high - low) / (end - start) == pytest.approx(rate * Raiser.STEP, rel=0.01)
    assert (len(rig.sent) - 2) / (end - start) == pytest.approx(sent, rel=0.01)
    assert len(rig.source.queries) == chunks


def test_a_slow_first_answer_is_waited_for_and_then_asked_for_again(stack, monkeypatch):
    monkeypatch.setattr("atlas_policy.lbm.node.OUTDATED", 0.2)
    monkeypatch.setattr("atlas_policy.lbm.node.FIRST_HOLD", 0.4)
    rig, late = Rig(stack), Future()
    submit, work = rig.node._submit, []
    rig.node._submit = lambda job: submit(job) if hasattr(job, "func") else work.append(job) or late
    rig.prompt("lower", 0.7)
    assert (rig.status, rig.sent) == ("holding: waiting for the model's first answer", [])
    rig.node._submit = submit
    late.set_result(replace(chunk := work[0](), commands=chunk.commands + 0.5))
    rig.run.run(0.3)
    assert (rig.status, rig.steps.min(), rig.steps.max()) == ("running", *[pytest.approx(-1)] * 2)


def test_a_long_hold_fails_the_task(stack, monkeypatch):
    monkeypatch.setattr("atlas_policy.lbm.node.MAX_HOLD", 0.5)
    rig = Rig(stack)
    rig.run.frozen.add("cameras")
    rig.prompt("raise", 0.7)
    assert rig.status == "starting"  # the first image may take longer
    rig.run.frozen.clear()
    rig.run.run(0.3)
    rig.node._submit = lambda job: Future()
    rig.run.run(1.6)
    assert rig.status == "failed: no chunk for 0.5 s"


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda chunk: replace(chunk, commands=chunk.commands * np.nan), "not finite"),
        (lambda chunk: 1 / 0, "the model failed: ZeroDivisionError"),
    ],
)
def test_a_broken_model_fails_the_task_and_not_the_process(stack, spoil, reason):
    rig = Rig(stack)
    rig.source.chunk = lambda query, sound=rig.source.chunk: spoil(sound(query))
    rig.prompt("raise", 0.3)
    assert reason in rig.status
    assert not rig.sent


def test_an_empty_prompt_ends_the_task_and_the_next_keeps_the_grip(stack):
    rig, finger = Rig(stack), "left_finger_a_base"
    rig.prompt("raise", 0.3)
    rig.prompt("", 0.1)
    assert rig.status == "idle"
    rig.run.bus.publisher(topics.JOINT_TARGETS)(JointValues(0, (finger,), np.array([-1.9])))
    rig.prompt("lower", 0.1)
    assert rig.source.queries[-1].prefix[0, rig.source.embodiment.action.index(finger)] == -1.9


def test_a_prompt_outside_its_tasks_sends_no_target_and_ends_the_running_task(stack):
    rig = Rig(stack)
    rig.source.prompts = PromptMatcher(["raise the hand"])
    rig.prompt("do not raise the hand", 0.1)
    assert rig.status == "failed: it says what not to do. The LBM can: raise the hand"
    assert rig.sent == rig.source.queries == []
    for prompt, state in ("Stop!", "idle"), ("is the hand up?", "failed"):
        rig.prompt("please lift the hand", 0.3)
        assert (rig.status, rig.source.queries[-1].prompt) == ("running", "raise the hand")
        rig.prompt(prompt, 0.15)
        assert rig.status.startswith(state)
        assert rig.sent[-1][0] < rig.run.time - 0.1


def test_stop_does_not_wait_for_a_busy_model(stack):
    rig, matched = Rig(stack), Future()
    rig.prompt("raise", 0.3)
    rig.node._submit = lambda job: matched
    rig.prompt("lower", 0.05)
    rig.prompt("stop", 0.05)
    matched.set_result("lower")
    rig.run.run(0.1)
    assert (rig.status, len(rig.source.queries)) == ("idle", 1)


def test_stop_ends_the_task_and_starting_again_does_not_resume_it(stack):
    rig = Rig(stack)
    rig.prompt("raise", 0.3)
    rig.run.bus.call(topics.STOP)
    rig.run.start("whole_body")
    rig.run.run(0.3)
    assert rig.status == "failed: whole_body has ended"
    assert rig.sent[-1][0] < rig.run.time - 0.25


def test_a_prompt_that_is_lost_is_sent_again():
    if working_backend() is None:
        pytest.skip("neither EGL nor OSMesa")
    with simulate("test_stand", scene="stool") as robot:
        robot.start("whole_body")
        send, lost = robot._send_target, [topics.PROMPT]
        robot._send_target = lambda topic, x: lost.pop() if topic in lost else send(topic, x)
        assert robot.prompt("turn the stool over").values["run"] == "1"
        assert not lost


def test_a_check_of_another_prompt_leaves_the_task_running(stack):
    (rig := Rig(stack)).prompt("raise", 0.2)
    for text, task, refusal in [("lower", "lower", ""), ("stop", "", ""), ("x" * 501, "", "500")]:
        rig.run.send(topics.PROMPT_CHECK, text)
        rig.run.run(0.04)
        verdict = rig.run.bus.latest["prompt_verdict"]
        assert (verdict.name, verdict.values["task"], rig.status) == (text, task, "running")
        assert (bool(verdict.level), refusal in verdict.message) == (bool(refusal), True)


def test_refusals_name_their_cause_and_move_nothing(stack):
    rig = Rig(stack)
    rig.prompt("x" * 501, 0.05)
    assert "500 characters" in rig.status
    for speed in (0.5, 2.1, np.nan):
        rig.run.bus.publisher(topics.PROMPT_SPEED)(speed)
        rig.prompt("raise", 0.05)
        assert "the speed must be from 1 to 2" in rig.status
        assert not rig.run.bus.latest["prompt_status"].values[
            "task"
        ]  # so no client starts anything
    rig.run.bus.publisher(topics.PROMPT_SPEED)(1.0)
    rig.run.bus.call(topics.STOP)
    rig.prompt("raise", 0.05)
    assert rig.status == "failed: start whole_body first"
    assert not rig.source.queries
    assert not rig.sent
    rig.source.latency = 0.5
    with pytest.raises(AtlasError, match=r"takes 0\.50 s here, and its horizon allows 0\.43 s"):
        check_speed(rig.source, "slow.onnx")


def test_features_do_not_depend_on_where_the_robot_stands_and_go_back_exactly(stack, biped):
    walker, stand = embodiment(biped, walking=True), embodiment(stack.robot)
    features, rng = FeatureCodec(walker, [stand, walker]), np.random.default_rng(0)
    rows, poses = rng.normal(size=(200, len(walker.state))), Columns(walker.state).poses.values()
    for span in poses:
        rows[:, span][:, 3:] /= np.linalg.norm(rows[:, span][:, 3:], axis=1, keepdims=True)
    moved, yaw = rows.copy(), np.array(2.9)
    for span in poses:
        moved[:, span][:, :3] = in_heading_frame(rows[:, span][:, :3], -yaw) + np.array([5, 3, 0])
        moved[:, span][:, 3:] = rotate_about_z(rows[:, span][:, 3:], yaw)
    moved[:, -3:] = in_heading_frame(rows[:, -3:], -yaw) + np.array([5, 3, yaw])

    here, there = (features.encode_actions(x[1:, :-3], np.zeros(199), x[0]) for x in (rows, moved))
    assert there == pytest.approx(here, abs=1e-5)
    assert features.encode_state(moved[0]) == pytest.approx(
        features.encode_state(rows[0]), abs=1e-5
    )
    back = features.decode_actions(there, moved[0])[0]
    assert np.abs(back) == pytest.approx(np.abs(moved[1:, :-3]), abs=1e-5)
    assert features.encode_actions(back, np.zeros(199), moved[0]) == pytest.approx(there, abs=1e-5)
    assert features.action_mask.all()
    assert (FeatureCodec(stand, [stand, walker]).action_mask == 0).sum() == 9 + 4


def test_inference_stays_in_real_time_below_every_loop():
    def in_a_policy_loop():
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(POLICY.priority))
        _giving_way(lambda: None)
        return os.sched_getscheduler(0), os.sched_getparam(0).sched_priority

    with ThreadPoolExecutor(1) as thread:
        try:
            scheduler, priority = thread.submit(in_a_policy_loop).result()
        except PermissionError:
            pytest.skip("real-time priorities are not allowed")
    assert scheduler == os.SCHED_FIFO
    assert priority < min(process.priority for process in ALL.values() if process.priority)

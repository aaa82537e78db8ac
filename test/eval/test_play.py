"""Playing a motion through a general tracker: the command, the mission step and the console."""

import json
import re
import shlex
import time
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from console_rig import ConsoleRig, FakePage
from recipes import swaying
from trackers import chunk, stiff_tracker

from atlas_bringup.cli import main, parser
from atlas_bringup.rehearsal_process import rehearse_apart
from atlas_captain.console.mission_files import MissionFiles
from atlas_captain.playback import MotionSource, RehearsedMotion, perform
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.msgs.types import Occupancy, OccupancyGrid
from atlas_data.motion import write_motion
from atlas_eval import rehearsal
from atlas_eval.scenarios.tracker import HeadingFreeJudge
from atlas_sim.course import Course
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.options import Options
from atlas_stack.stack import Stack


@pytest.fixture(scope="module")
def folder(biped, tmp_path_factory):
    """It has a tracker, a motion that it can follow, and one that glides away from it."""
    folder, sway = tmp_path_factory.mktemp("play"), swaying(biped, 0.6, object_pose=None)
    stiff_tracker(biped, folder / "stiff.onnx")
    write_motion(sway, folder / "sway.npz")
    way = np.linspace(0, 1, sway.frames)[:, None] ** 2 * [1.5, 0, 0]
    write_motion(replace(sway, base_position=sway.base_position + way), folder / "glide.npz")
    return folder


@pytest.fixture(scope="module")
def stack(folder):
    return Stack(Options(policy=(str(folder / "stiff.onnx"),)))


def test_a_mission_rehearses_a_motion_once_plays_it_and_walks_on(folder, monkeypatch, capsys):
    results, run = [], rehearsal.TrackerTrial.run
    monkeypatch.setattr(rehearsal, "TRIALS", 1)
    monkeypatch.setattr(
        rehearsal.TrackerTrial, "run", lambda *given: results.append(run(*given)) or results[-1]
    )
    (mission := folder / "show.yaml").write_text(
        "steps: [play: sway.npz, go_to: {x: 0, y: 0, yaw: 0, frame: heading, tolerance: 1}]"
    )
    assert main(["run", str(mission), "--lockstep", f"--policy={folder}/stiff.onnx", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["steps"][0]["step"] == "play sway.npz"
    [result] = results
    assert result.metrics["followed"] == result.metrics["completed"] == 1
    assert 0 < result.metrics["limb_error"] < 0.05


def test_without_a_tracker_it_says_how_to_get_one(folder, capsys):
    assert main(["play", str(folder / "sway.npz"), "--lockstep"]) == 1
    assert "has no general tracker. Train one with" in capsys.readouterr().err


def test_a_damaged_motion_is_refused_as_such_and_is_not_rehearsed(biped, folder, stack):
    motion = swaying(biped, object_pose=None)
    motion.base_position[:2, 0] -= 0.5
    write_motion(motion, path := folder / "damaged.npz")
    with pytest.raises(
        AtlasError, match=r"damaged.npz: the base jumps by 0.50 m after 0.02 s.*re$"
    ):
        rehearsal.TrackerTrial(stack, MotionSource(file=path), rehearsal.TrialConditions())


def test_a_rehearsal_may_lag_but_may_not_lose_its_posture(stack):
    truth = Lockstep(stack).truth
    base, foot = truth.base.position, truth.position("left_foot")
    course = Course(
        version=1,
        rate=50,
        position=[(base + np.array([x, 0, 0.3])).tolist() for x in (0, 0.6)],
        orientation=[[np.cos(0.4), 0, np.sin(0.4), 0]] * 2,
        limbs={"left_foot": [(foot - base + [0.4, 0, 0]).tolist()] * 2},
        contacts=dict.fromkeys(truth.robot.file.feet, [True] * 2),
    )
    posture = {"the base's orientation", "the base's height"}
    for leeway, lags in ((1, {"left_foot", "the base's position"}), (rehearsal.LEEWAY, set())):
        judge = HeadingFreeJudge(course, truth, leeway)
        judge.watch(0), judge.watch(0.02)
        assert {breach.partition(" is off")[0] for breach in judge.breaches()} == posture | lags


def test_the_console_refuses_a_failed_rehearsal_with_the_moment_and_a_command(
    folder, stack, monkeypatch
):
    monkeypatch.setattr("atlas_bringup.rehearsal_process.NICENESS", 0)
    rig = ConsoleRig(stack, rehearser=rehearse_apart)
    page, content = FakePage(rig), (folder / "glide.npz").read_bytes()
    opened = rig.node.mission_files.upload("my glide.npz", content)
    page.send("mission", action="run", key=opened["key"])
    rig.run(0.1)
    rig.waits_for_pages, rig.link.sleep = False, lambda _: rig.lockstep.step() or time.sleep(0.05)
    rig.run_until(lambda: page.frame["mission"]["state"] == "failed", 60)
    problem, _, command = page.frame["mission"]["reason"].partition("To train a behavior for it: ")
    assert re.search(r"failed its rehearsal.*position is off by \d.\d+ m after 0.\d s", problem)
    assert parser().parse_args(shlex.split(command)[1:]).task.endswith("my_glide.npz")
    assert rig.mode == "hold"


def test_a_rehearsal_that_takes_too_long_is_given_up(folder, monkeypatch):
    monkeypatch.setattr("atlas_bringup.rehearsal_process.TIMEOUT", 0.0)
    with pytest.raises(AtlasError, match="the rehearsal took over 0 s"):
        rehearse_apart(MotionSource(file=folder / "glide.npz"), SimpleNamespace(stack_files=dict))


@pytest.mark.parametrize("play", ["../x.bvh", "/x.bvh", "{file: x.csv, source_robot: /x.yaml}"])
def test_a_page_plays_nothing_from_outside_the_folder(folder, play):
    with pytest.raises(AtlasError, match="line 1: it plays only what is in"):
        MissionFiles(folder).upload("m.yaml", f"steps: [play: {play}]".encode())


def test_after_a_stop_the_tracker_stands_up_before_the_balancer_takes_over(biped, stack):
    run, motion = Lockstep(stack), swaying(biped, 3, arm=-1.2)
    poses = np.hstack([motion.base_position, motion.base_orientation, motion.joint_position])
    run.start("stiff")
    run.run(0.3)
    run.send(topics.REFERENCE, chunk(np.arange(motion.frames) / 50, poses, biped.joints))
    run.run(1.6)
    assert run.truth.joint_position("left_shoulder_pitch") < -0.8
    run.call(topics.STOP)
    run.run(1.4)
    assert (run.mode, run.statuses()["policy"].message) == ("balance", "running stiff")
    assert run.truth.joint_position("left_shoulder_pitch") > 0
    run.run(1)
    assert (run.statuses()["policy"].message, run.faults, run.truth.fall()) == (
        "running walk",
        {},
        None,
    )


def test_a_motion_that_lacks_room_is_refused(biped, stack):
    run = Lockstep(stack)
    cells = np.zeros((40, 40), np.int8)
    cells[20, 30] = Occupancy.OCCUPIED
    run.add("map", lambda: run.send(topics.MAP, OccupancyGrid(run.time, -2 - 2j, 0.1, cells)))
    with pytest.raises(AtlasError, match=r"in its way, 1\.\d m ahead"):
        perform(LockstepLink(run).client(), RehearsedMotion(swaying(biped), [(1.0, 0.0, 0.5)]))
    assert run.mode == "walk"

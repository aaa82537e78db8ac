"""What `simulate` offers to a user's own tests."""

import math
import shutil
from pathlib import Path

import numpy as np
import pytest

from atlas_bringup.cli import main
from atlas_bringup.scripting import AtlasError, simulate
from atlas_core.msgs import topics
from atlas_data.flight_log.reader import FlightLog, decode
from atlas_sim.gl import working_backend

EXAMPLES = Path(__file__).parents[2] / "examples"
KITCHEN = EXAMPLES / "own_task" / "kitchen.xml"
needs_gl = pytest.mark.skipif(working_backend() is None, reason="neither EGL nor OSMesa")


@pytest.fixture
def robot():
    with simulate("test_stand", scene=KITCHEN) as robot:
        yield robot


def test_pushes_add_up_to_their_impulse_and_then_end(robot):
    robot.sim.place("mug", [2, 0, 5], [0, 0, 0, 2])
    robot.sim.push([0.21, 0, 0], "mug")
    robot.sleep(0.04)
    robot.sim.push([0.21, -0.42, 0], "mug")
    robot.sleep(0.2)
    linear, angular = robot.sim.velocity("mug")
    assert (*linear[:2], *angular) == pytest.approx((2, -2, 0, 0, 0), abs=1e-6)
    assert robot.sim.pose("mug").orientation == pytest.approx([0, 0, 0, 1])
    assert not robot.sim.data.xfrc_applied.any()


def test_a_contact_bears_the_weight(robot):
    robot.sleep(0.3)
    assert robot.sim.contacts() == [("table", "mug", pytest.approx(0.21 * 9.81, rel=0.01))]


def test_bad_calls_are_refused_and_move_nothing(robot):
    sim, before = robot.sim, robot.sim.data.qpos.copy()
    for cause, call, *arguments in [
        ("did you mean 'mug'", sim.pose, "mugg"),
        ("unknown body", sim.velocity, "cup"),
        ("unknown body", sim.push, [1, 0, 0], "cup"),
        ("3 finite", sim.push, [1, 0]),
        ("3 finite", sim.place, "mug", [math.nan, 0, 0]),
        ("all zeros", sim.place, "mug", [0, 0, 2], [0, 0, 0, 0]),
        ("not loose", sim.place, "tray", [0, 0, 2]),
        ("part of the robot", sim.place, "head", [0, 0, 2]),
        ("positive", robot.set_height, math.nan),
    ]:
        with pytest.raises(AtlasError, match=cause):
            call(*arguments)
    assert np.array_equal(sim.data.qpos, before)
    assert not sim.data.xfrc_applied.any()


def test_the_status_is_current_and_takes_no_time(robot):
    robot.call("estop")
    robot.sleep(0.02)
    before, status = robot.sim.time, robot.status()
    assert (status["mode"], robot.sim.time) == ("estop", before)
    assert status.keys() == {"mode", "behavior", "faults", "nodes"}
    assert status["nodes"].keys() >= {"sim", "controller"}


@needs_gl
def test_changes_to_the_model_reach_the_cameras(robot):
    images, model = robot.bus.reader(topics.camera("left")), robot.sim.model

    def colour():
        robot.sleep(0.05)
        return images().rgb().mean(axis=(0, 1))

    first = colour()
    model.geom("floor").rgba = 0, 0, 1, 1
    assert (blue := colour())[0] < first[0] - 2
    model.light_diffuse = 0
    assert (dim := colour()).sum() < blue.sum() - 20
    model.tex_data = 0
    assert colour().sum() < dim.sum() - 20


@needs_gl
def test_the_video_and_the_log_outlast_a_failure(tmp_path, capsys):
    av = pytest.importorskip("av")

    def fail():
        with simulate(video=tmp_path / "run.mp4", logs=tmp_path / "logs") as robot:
            robot.start("walk")
            robot.sleep(0.1)
            raise RuntimeError

    with pytest.raises(RuntimeError):
        fail()
    with av.open(tmp_path / "run.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24") for frame in video.decode(video=0)]
    assert len(frames) >= 3
    assert frames[-1].std() > 10
    statuses = FlightLog(tmp_path / "logs").entries([topics.BEHAVIOR_STATUS.name])
    assert decode(topics.BEHAVIOR_STATUS, list(statuses)[-1]).name == "walk"
    assert main(["log", "replay", str(tmp_path / "logs")]) == 0
    assert capsys.readouterr().out.startswith("0 of")


def test_the_guides_tests_pass_with_the_fixture(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    shutil.copytree(EXAMPLES / "own_test", tmp_path / "mine")
    plugins = ["-p", "atlas_bringup.pytest_plugin"]
    assert pytest.main([str(tmp_path / "mine"), "--import-mode=importlib", *plugins]) == 0


def test_a_mark_drops_none_of_its_arguments(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    (path := tmp_path / "test_mark.py").write_text(
        'import pytest\n@pytest.mark.atlas("biped", "room.xml")\ndef test_it(atlas_robot): pass'
    )
    assert pytest.main([str(path), "--import-mode=importlib", "-patlas_bringup.pytest_plugin"]) == 1
    assert "takes 'room.xml' only by name" in capsys.readouterr().out

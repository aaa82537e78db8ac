"""Missions and the Python client, in lockstep."""

import json
import math
import re
from pathlib import Path

import numpy as np
import pytest
from lbm_rig import Raiser
from transforms3d.euler import euler2quat

from atlas_bringup.cli import main
from atlas_bringup.scripting import AtlasError, simulate
from atlas_captain.client import Interrupted
from atlas_captain.mission.file import read_mission
from atlas_captain.mission.run import run_mission
from atlas_captain.navigation import Navigator, Pose2D
from atlas_core.msgs import topics
from atlas_core.msgs.types import EndedBy, Odometry, Status
from atlas_stack.lbm import lbm_in_lockstep
from atlas_stack.lockstep import Lockstep
from atlas_stack.lockstep_link import LockstepLink
from atlas_stack.options import Options
from atlas_stack.stack import Stack

EXAMPLE = Path(__file__).parents[2] / "examples" / "missions" / "round.yaml"


@pytest.fixture
def link(biped_stack):
    return LockstepLink(Lockstep(biped_stack))


@pytest.fixture(scope="module")
def untouched(biped_stack):
    return LockstepLink(Lockstep(biped_stack))


def mission(folder, text):
    (folder / "m.yaml").write_text(text)
    return read_mission(folder / "m.yaml")


def test_a_tilde_in_the_paths_of_a_play_step_is_the_home_folder(tmp_path):
    text = "steps:\n- play: {file: ~/a.csv, source_robot: ~/g1.yaml}\n- play: ~draft.bvh"
    first, second = (line.step.play for line in mission(tmp_path, text).steps)
    assert (first.file, Path(first.source_robot)) == (
        Path.home() / "a.csv",
        Path.home() / "g1.yaml",
    )
    assert second.file == tmp_path / "~draft.bvh"


def test_the_example_walks_to_three_poses(capsys):
    assert main(["run", str(EXAMPLE), "--lockstep", "--json"]) == 0
    steps = json.loads(capsys.readouterr().out)["steps"]
    reached = [step["pose"] for step in steps if step["step"].startswith("go_to")]
    for (x, y, yaw), goal in zip(reached, [(1.5, 0, 90), (1.2, 0.5, 135), (0, 0, 0)], strict=True):
        assert math.dist((x, y), goal[:2]) < 0.05
        assert abs(math.degrees(yaw) - goal[2]) < 5


@pytest.mark.parametrize(
    ("wrong", "line", "cause"),
    [
        ("- start: wlak", 4, "did you mean 'walk'"),
        ("- strat: walk", 4, "did you mean 'start'"),
        ("- do: walk", 4, "has no end"),
        ("- walk", 4, "a step is"),
        ("- wait:", 4, "needs a value"),
        ("- wait: -1", 4, "greater than 0"),
        ("- wait: true", 4, "valid number"),
        ("- wait: .nan", 4, "finite|less than"),
        ("- {wait: 1, start: walk}", 4, "exactly one"),
        ("- wait: 1\n  timeout: 2", 4, "take a timeout"),
        ("- go_to: {x: 1, y: 0, yaw: 90}", 4, "yaw_degrees"),
        ("- go_to:\n    x: 1\n    y: far\n    yaw: 0", 6, "go_to.y"),
        ("- go_to:\n    x: 1\n    y: 0\n    z: 0", 7, "unknown key 'z'"),
        ("- stop\n- go_to: {x: 1, y: 0, yaw: 0}", 5, "needs 'start: walk'"),
        ("- approach: frigde", 4, "did you mean 'fridge'"),
        ("- approach: walk", 4, "no load to approach"),
        ("- stop\n- approach: fridge", 5, "approach needs 'start: walk'"),
        ("- start: fridge\n- approach: fridge", 5, "needs empty arms"),
        ("- prompt: tidy up", 4, "no LBM is loaded"),
        ("on_failure:\n  do: prak", 4, "did you mean 'park'"),
        ("on_failure:\n- go_to: {x: 0, y: 0, yaw: 0}", 5, "needs 'start: walk'"),
        ("- wait: [1", 5, "not valid YAML"),
    ],
)
def test_a_wrong_step_is_refused_by_its_line_before_anything_moves(
    wrong, line, cause, tmp_path, untouched
):
    with pytest.raises(AtlasError) as refusal:
        run_mission(
            mission(tmp_path, f"steps:\n- start: walk\n- wait: 1\n{wrong}\n"), untouched.client()
        )
    assert re.search(rf"m\.yaml, line {line}: .*({cause})", str(refusal.value))
    assert untouched.run.mode == "hold"


FAR = """\
steps:
- start: walk
- go_to: {x: 9, y: 0, yaw: 0}
  timeout: 1
- start: walk
on_failure: {start: park}
"""


def test_a_timeout_stops_the_robot_and_runs_the_step_for_failure(tmp_path, link):
    outcome = run_mission(mission(tmp_path, FAR), link.client())
    assert [done.line for done in outcome.steps] == [2, 3]
    assert "after 1 s the robot is still 8." in outcome.failed.failure
    assert (len(outcome.on_failure), link.run.mode) == (1, "park")


@pytest.mark.parametrize(("service", "mode"), [(topics.STOP, "balance"), (topics.ESTOP, "estop")])
def test_after_somebody_stops_the_robot_a_mission_does_nothing_more(service, mode, tmp_path, link):
    outcome = run_mission(
        mission(tmp_path, FAR), link.client(), lambda _: link.run.bus.call(service)
    )
    assert "interrupted" in outcome.failed.failure
    assert (outcome.on_failure, link.run.mode) == ([], mode)


@pytest.mark.parametrize("steps", ["- start: walk\n- wait: 1", "- wait: 0.1\n- wait: 1"])
def test_the_robots_own_remote_ends_a_mission_as_any_estop_does(steps, tmp_path, link):
    report = Status("hardware", values={"remote_estop": "the button"})
    plan = mission(tmp_path, f"steps:\n{steps}\n- start: walk\non_failure: {{start: park}}")
    outcome = run_mission(plan, link.client(), lambda _: link.publisher(topics.FAULTS)(report))
    assert "interrupted" in outcome.failed.failure
    assert (outcome.on_failure, link.run.mode) == ([], "estop")


def test_a_fault_fails_a_wait(link):
    client = link.client()
    client.start("walk")
    client.sleep(0.3)
    link.run.frozen.add("policy")
    with pytest.raises(AtlasError, match="walk failed: policy_lost"):
        client.sleep(1)


@pytest.mark.parametrize("service", [topics.STOP, topics.ESTOP, topics.start_service("balance")])
def test_a_wait_that_somebody_else_ends_is_interrupted(service, link):
    client = link.client()
    client.start("walk")
    client.sleep(0.3)
    assert link.run.bus.call(service).success
    with pytest.raises(Interrupted, match="walk was interrupted"):
        client.sleep(1)


def test_the_wording_of_a_failure_does_not_make_it_an_interruption(link):
    client = link.client()
    client.start("walk")
    client.sleep(0.3)
    link.run.controller.controller.supervisor.give_up("stopped short", EndedBy.LOAD)
    with pytest.raises(AtlasError, match="walk failed: stopped short"):
        client.sleep(1)


def test_the_client_refuses_what_cannot_work():
    with pytest.raises(AtlasError, match="did you mean 'scene'"), simulate(sceen="flat"):
        pass
    with simulate("test_stand") as robot:
        with pytest.raises(AtlasError, match="unknown service 'estpo'; did you mean 'estop'"):
            robot.call("estpo")
        robot.do("hold", timeout=2)
        with pytest.raises(AtlasError, match="follows cmd_vel"):
            robot.go_to(1, 0, 0)


def test_a_prompt_is_checked_before_anything_moves_and_then_waited_for(tmp_path):
    run = Lockstep(stack := Stack(Options("test_stand")))
    height = run.truth.pose("left_hand").position[2]
    run.add("lbm", lbm_in_lockstep(stack, Raiser(stack.robot, height + 0.04), run.bus).step)
    refused = mission(tmp_path, "steps:\n- prompt: raise\n- prompt: stop\n- prompt: never lower")
    with pytest.raises(AtlasError, match="line 4: the LBM refuses “never lower”: it says what not"):
        run_mission(refused, LockstepLink(run).client())
    assert (run.mode, run.bus.latest["prompt_status"].values["run"]) == ("hold", "0")
    text = "steps:\n- prompt: raise\n- {prompt: lower, timeout: 0.3}\n"
    raised, lowered = run_mission(mission(tmp_path, text), LockstepLink(run).client()).steps
    assert (raised.failure, raised.seconds > 0.6) == (None, True)
    assert "did not finish within 0.3 s" in lowered.failure


def on_wheels(asked):
    return np.array(asked) * [1, 0, 1]


def with_a_dead_band(asked):
    """As Unitree's policy: it stands under 0.25 m/s, and turns slowly and only while it walks."""
    return np.clip(asked, [-0.5, -0.3, -0.2], [1, 0.3, 0.2]) * (math.hypot(*asked[:2]) > 0.25)


@pytest.mark.parametrize("gait", [on_wheels, with_a_dead_band])
@pytest.mark.parametrize("goal", [(0, 0.3, 0), (-0.4, 0.1, 3), (3, -2, -1.5)])
def test_a_gait_that_ignores_some_commands_gets_there_too(goal, gait):
    navigator, place, velocity = Navigator(Pose2D(*goal)), Pose2D(0, 0, 0), np.zeros(3)
    for stamp in np.arange(0, 60, period := 0.02):
        pose = np.array([*place[:2], 1]), euler2quat(0, 0, place.yaw)
        seen = Odometry(stamp, "base", *pose, velocity * [1, 1, 0], velocity * [0, 0, 1])
        if (asked := navigator.steer(seen)) is None or navigator.is_stalled:
            break
        velocity += (gait(asked) - velocity) * period / 0.25  # it lags
        place = place.moved(Pose2D(*velocity * period))
    assert asked is None
    assert np.less(place.errors(Pose2D(*goal)), (0.05, math.radians(5))).all()


def test_go_to_takes_a_tolerance_and_notices_a_stall(link, tmp_path, monkeypatch):
    monkeypatch.setattr("atlas_captain.navigation.PATIENCE", 0.5)
    link.run.bus.filters[topics.VELOCITY_COMMAND.name] = lambda _: None
    near = "{x: 0.3, y: 0, yaw: 0.3, tolerance: 0.8, yaw_tolerance_degrees: 45}"
    text = f"steps:\n- start: walk\n- go_to: {near}\n- go_to: {{x: 2, y: 0, yaw: 0}}"
    outcome = run_mission(mission(tmp_path, text), link.client())
    assert outcome.failed.line == 4
    assert re.match(r"the robot has stalled (1\.9|2\.0)", outcome.failed.failure)


def test_a_wait_for_a_behavior_without_an_end_times_out(link, monkeypatch):
    monkeypatch.setattr("atlas_captain.client.TASK_TIMEOUT", 0.2)
    with pytest.raises(AtlasError, match=r"walk did not end within 0\.2 s"):
        link.client().do("walk")


def test_a_wait_names_the_fault_when_the_robots_states_stop(link):
    client = link.client()
    client.start("walk")
    link.run.frozen.add("sim")
    assert client.wait().values["reason"].startswith("state_late")


def test_a_wait_outlasts_the_hand_over_after_a_stop(link):
    client = link.client()
    client.start("whole_body")
    client.sleep(0.1)
    link.run.bus.call(topics.STOP)
    assert (client.wait().message, link.run.mode) == ("succeeded: stopped", "balance")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_has_the_same_lines(encoding, tmp_path):
    (path := tmp_path / "m.yaml").write_text(EXAMPLE.read_text(), encoding, newline="\r\n")
    assert read_mission(path).steps == read_mission(EXAMPLE).steps


def test_the_first_behavior_of_an_idle_controller_is_waited_for(link):
    link.run.frozen.add("controller")
    link.sleep(0.15)
    link.run.restart("controller")
    link.sleep(0.15)
    client = link.client()
    assert client.call(topics.RESET) == "cleared controller_lost"
    client.start("hold")
    assert client.wait().values["reason"] == "at the home pose"


def test_a_stop_while_no_behavior_runs_ends_a_mission_too(tmp_path, link):
    text = "version: 1\nsteps:\n  - wait: 0.1\n  - start: walk\n"
    outcome = run_mission(
        mission(tmp_path, text), link.client(), lambda _: link.run.bus.call(topics.STOP)
    )
    assert "somebody stopped the robot" in outcome.failed.failure
    assert link.run.mode == "hold"


def test_asking_again_subscribes_to_nothing_more(link, monkeypatch):
    client = link.client()
    plant = client.plant()
    monkeypatch.setattr(link, "reader", None)
    assert client.plant() == plant


def test_home_lowers_an_arm_while_the_robot_walks(tmp_path, link):
    client, elbow = link.client(), link.run.plant.data.joint("left_elbow").qpos
    client.start("walk")
    client.aim({"left_elbow": -1.3})
    client.sleep(0.6)
    assert elbow[0] < -1.1
    assert not run_mission(mission(tmp_path, "steps: [home]"), client).failed
    assert elbow[0] == pytest.approx(-0.5, abs=0.16)
    with pytest.raises(AtlasError, match="cannot take the arms from whole_body"):
        run_mission(mission(tmp_path, "steps: [start: whole_body, home]"), client)

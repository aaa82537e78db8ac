import json
import os
import subprocess
import sys
from itertools import islice, pairwise

import numpy as np
import pytest
from graphs import linear_policy, neck_contract

from atlas_bringup.cli import main
from atlas_core.msgs import topics
from atlas_eval.scenarios.walk import full_range
from atlas_policy.contract import Commands
from atlas_sim.perturbations import Perturbations
from atlas_stack.lockstep import Lockstep


@pytest.fixture
def evaluate(capsys):
    def run(*arguments):
        assert main(["eval", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_the_shipped_policy_passes_the_walking_trial(evaluate):
    result = evaluate("walk", "--trials", 4)
    assert (result["trials"], result["successes"]) == (4, 4)
    assert result["metrics"]["velocity_error"] < 0.15


def test_the_judge_fails_a_policy_that_cannot_balance(evaluate, biped, tmp_path):
    legs = [
        {"name": name, "default": 0, "scale": 1, "kp": 50, "kd": 2} for name in biped.leg_joints
    ]
    path = linear_policy(tmp_path / "stiff.onnx", np.zeros((12, 12)), neck_contract(joints=legs))
    result = evaluate(path, "--trials", 1, "--standby", "none")
    assert result["successes"] == 0
    assert "fell" in result["failures"]["1"]


def test_a_robot_that_stays_up_but_does_not_follow_fails(evaluate, monkeypatch):
    monkeypatch.setattr(Lockstep, "send_velocity", lambda *_: None)
    result = evaluate("walk", "--trials", 1, "--velocity", 0.3, 0, 0, "--set", "duration=2.6")
    assert result["failures"]["1"].endswith("m/s for 0.30, 0.00, commanded at 0 s")


@pytest.mark.parametrize("arrives", [True, False])
def test_a_shove_must_come(evaluate, monkeypatch, arrives):
    if not arrives:
        monkeypatch.setattr(Perturbations, "push", lambda *_: None)
    settings = "--set", "duration=5", "--set", "shove=10"
    result = evaluate("walk", "--trials", 1, "--velocity", 0.5, 0, 0, *settings)
    assert result["metrics"]["shove"] == pytest.approx(10 * arrives)
    assert result["successes"] == arrives
    assert 0.02 < result["metrics"]["velocity_ripple"] < 0.3


def test_the_full_range_has_corners_and_reversals_in_every_trial():
    offered = Commands(forward=(-1, 2), sideways=(-0.5, 0.5), turn=(-3, 3))
    for seed in range(10):
        commands = islice(full_range(offered, 0.3, np.random.default_rng(seed)), 4)
        rows = [velocity for velocity, _ in commands]
        assert any(np.abs(b - a).tolist() == [3, 1, 6] for a, b in pairwise(rows))


def test_the_ramp_trial_times_both_slopes(evaluate):
    result = evaluate("walk", "--trials", 1, "--set", "ramp=2", "--velocity", 1.1, 0, 0)
    assert result["successes"] == 1
    assert list(result["metrics"].values()) == pytest.approx([1, 1], abs=0.25)


def test_a_hard_enough_shove_fells_it(evaluate):
    assert (
        evaluate("walk", "--trials", 1, "--set", "shove=400", "--set", "duration=6")["successes"]
        == 0
    )


def test_a_patch_of_ice_fells_it(evaluate):
    brisk = "walk", "--trials", 1, "--velocity", 1.2, 0, 0, "--set", "duration=7"
    assert [evaluate(*brisk, "--set", f"patch={mu}")["successes"] for mu in (0.8, 0.01)] == [1, 0]


def test_the_same_seed_gives_the_same_bits(evaluate):
    first, again, other = (
        evaluate("walk", "--trials", 1, "--set", "duration=2.5", "--seed", s) for s in (1, 1, 2)
    )
    assert first == again != other


def test_the_result_does_not_depend_on_the_number_of_cores(evaluate, monkeypatch):
    results = []
    for cores in ({0}, {0, 1}):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _, cores=cores: cores)
        results.append(evaluate("walk", "--trials", 4, "--set", "duration=1.6"))
    # A process that has run other tests rounds differently from a fresh worker, by about 1e-8.
    here, spread = (result.pop("metrics") for result in results)
    assert here == pytest.approx(spread, rel=1e-4, abs=1e-4)
    assert results[0] == results[1]


def test_a_g1_follows_its_command_on_estimated_velocity(evaluate, g1_playground):
    files = g1_playground / "joystick.yaml", "--robot", g1_playground / "robot.yaml"
    result = evaluate(*files, "--trials", 1, "--velocity", 0.5, 0, 0, "--set", "duration=8")
    assert result["successes"] == 1
    assert result["metrics"]["forward_speed"] == pytest.approx(0.5, abs=0.15)


def test_it_lifts_one_foot_at_a_time_and_stands_still_unasked(biped_stack):
    run = Lockstep(biped_stack)
    run.start("walk")

    def foot_heights(velocity):
        heights = []
        for _ in range(200):
            run.bus.publisher(topics.VELOCITY_COMMAND)(np.array(velocity))
            run.run(0.02)
            heights.append(
                [run.plant.data.body(f"{side}_sole").xpos[2] for side in ("left", "right")]
            )
        return np.array(heights[125:])

    walking = foot_heights([0.8, 0, 0])
    assert walking.max(axis=0).min() > 0.06, "it shuffles"
    assert walking.min(axis=1).max() < 0.02, "it hops"
    assert foot_heights([0.0, 0, 0]).max() < 0.01, "it steps on the spot"
    assert np.abs(run.truth.base_velocity[:2]).max() < 0.05


def test_a_video_is_filmed_without_a_display_and_without_ros_or_torch(tmp_path):
    av = pytest.importorskip("av")
    video = tmp_path / "new folder" / "walk.mp4"
    arguments = ["eval", "walk", "--trials", "1", "--set", "duration=1.6", "--video", str(video)]
    script = "import sys; sys.modules['rclpy'] = sys.modules['torch'] = None\n"
    script += "from atlas_bringup.cli import main; sys.exit(main())"
    subprocess.run([sys.executable, "-c", script, *arguments], check=True)
    with av.open(str(video)) as container:
        frames = [
            frame.to_ndarray(format="gray").astype(int) for frame in container.decode(video=0)
        ]
    assert len(frames) == 40
    assert np.abs(frames[-1] - frames[0]).mean() > 1

"""The loop from a robot with hidden motors to a robot file that describes them."""

import json
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from bags import write_bag
from flight_logs import described
from graphs import linear_policy, neck_contract

from atlas_bringup.cli import main
from atlas_core.errors import AtlasError
from atlas_core.msgs import topics
from atlas_core.robot import Robot
from atlas_core.robot.plant_figures import plant_figures
from atlas_data.flight_log.reader import FlightLog
from atlas_data.flight_log.tap import Tap
from atlas_data.flight_log.trace import read_trace
from atlas_data.flight_log.writer import LogWriter
from atlas_eval.logs.plant_diff import differences, read_sources
from atlas_learn.identify.excitation import RATE, ExcitationPlanner
from atlas_learn.identify.whole_robot import LoggedRun, identify_robot
from atlas_policy.trained_plant import absolute_ranges
from atlas_stack.lockstep import Lockstep
from atlas_stack.options import Options
from atlas_stack.preflight import preflight

WORN = Path(__file__).resolve().parents[2] / "examples/worn_motors/robot.yaml"
pytestmark = pytest.mark.xdist_group("motors")  # so that they share one log


@pytest.fixture
def atlas(capsys, monkeypatch, tmp_path):
    """A command's JSON, or its refusal."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


@pytest.fixture(scope="module")
def worn_log(tmp_path_factory):
    folder, joints = tmp_path_factory.mktemp("worn"), ["--joints", "waist_pitch", "left_wheel"]
    assert not main(["characterise", "wheeled", "--plant", str(WORN), "-o", str(folder), *joints])
    return folder


def test_hidden_motors_are_recovered(atlas, worn_log, monkeypatch):
    monkeypatch.setattr("atlas_learn.identify.plots.MAX_PANELS", 1)  # drawing is slow
    found = atlas("identify", worn_log)
    assert found["undetermined"] == {"large": {}}
    hidden, identified = Robot(WORN).file, Robot(found["overlay"]).file
    assert identified.latency == pytest.approx(hidden.latency, abs=0.002)
    assert dict(identified.actuators["large"]) == pytest.approx(
        dict(hidden.actuators["large"]), rel=0.1
    )
    assert identified.actuators["small"] == Robot("wheeled").file.actuators["small"]
    low, high = found["intervals"]["large"]["friction"]
    assert low < hidden.actuators["large"].friction < high

    before, after = (
        atlas("log", "gap", worn_log, "--start", 34, *robot)["joints"]
        for robot in ([], ["--robot", found["overlay"]])
    )
    assert before[0]["joint"] == "waist_pitch"  # which is what moves by then
    assert after[0]["position"] < before[0]["position"] / 10


def test_a_plain_bag_of_joint_states_gives_the_mechanics(atlas, worn_log, tmp_path, monkeypatch):
    monkeypatch.setattr("atlas_learn.identify.plots.write_plots", lambda *_: None)
    at_100_hz = islice(FlightLog(worn_log).entries(["joint_states"]), 0, None, 5)
    bag = write_bag(tmp_path / "bag", at_100_hz)
    found = atlas("identify", bag, "--robot", "wheeled", "--hoisted")
    hidden, identified = (Robot(path).file.actuators["large"] for path in (WORN, found["overlay"]))
    for name, error in (("torque_constant_ratio", 0.01), ("friction", 0.35), ("damping", 0.2)):
        assert getattr(identified, name) == pytest.approx(getattr(hidden, name), rel=error)
    assert "armature" in found["undetermined"]["large"]
    assert Robot(found["overlay"]).file.latency == Robot("wheeled").file.latency


def test_drives_that_report_less_tell_less(worn_log):
    robot = Robot("wheeled")
    trace = read_trace(FlightLog(worn_log), robot)
    mute = replace(trace, torque=trace.torque * np.nan, temperature=trace.temperature * np.nan)
    parts = identify_robot(LoggedRun(mute, robot, robot.joints, hoisted=True)).parts
    assert {"peak_torque", "no_load_speed", "thermal_time"} <= parts["large"].undetermined.keys()
    assert parts[""].values["latency"] == pytest.approx(0.01, abs=0.0021)
    assert parts["large"].determined["torque_constant_ratio"] == pytest.approx(0.85, rel=0.1)


def test_the_gap_of_a_walk_points_at_the_altered_drives(atlas, biped_stack, tmp_path):
    run = Lockstep(biped_stack)
    tap, log = Tap(lambda: run.time), LogWriter(tmp_path / "logs", described(biped_stack))
    run.bus.filters |= tap.listeners
    run.start("walk")
    for _ in range(12):
        run.bus.publisher(topics.VELOCITY_COMMAND)(np.array([0.5, 0, 0]))
        run.run(0.2)
    log.write(run.time, tap.take())
    log.close()
    Path("stiff.yaml").write_text("extends: biped\nactuators: {small: {friction: 8}}")
    same, other = (
        atlas("log", "gap", "logs", *robot)["joints"][0]
        for robot in ([], ["--robot", "stiff.yaml"])
    )
    robot = biped_stack.robot
    assert robot.by_joint(robot.file.joints)[other["joint"]].actuator == "small"
    assert same["position"] < other["position"] / 1.5


@pytest.mark.parametrize("effort", [0.3, 1.0])
def test_excitations_keep_within_their_bounds_and_end_at_home(effort, biped):
    planner = ExcitationPlanner(biped)
    for name in ("left_knee", "right_ankle_roll", "left_forearm_roll"):
        excitation, (i,) = planner.plan(name, effort), biped.indices([name])
        if excitation.spins:
            assert np.abs(excitation.targets).max() < effort * biped.no_load_speed[i]
            assert excitation.targets.sum() / RATE == pytest.approx(0, abs=1e-9)
        else:
            assert (
                biped.lower[i]
                < excitation.targets.min()
                < excitation.targets.max()
                < biped.upper[i]
            )
            assert excitation.targets[-1] == biped.home[i]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--driver", "ros2_control"], "--hoisted"),
        (["--effort", 1.5], "effort must be"),
        (["--joints", "left_kne"], "did you mean 'left_knee'"),
        (["--joints", "left_knee", "--plant", "wheeled"], "must have the robot's joints"),
    ],
)
def test_a_refused_characterisation_leaves_nothing(atlas, flags, cause, tmp_path):
    assert cause in atlas("characterise", *flags)
    assert not list(tmp_path.iterdir())


def test_plant_diff_names_what_differs(atlas):
    Path("heavy.yaml").write_text("extends: biped\nactuators: {large: {armature: 0.2}}")
    assert atlas("plant", "diff", "walk", "sim", "biped")["agrees"]
    (found,) = atlas("plant", "diff", "walk", "heavy.yaml")["differences"]
    assert (found["parameter"], "left_knee" in found["joints"]) == ("armature", True)
    assert found["values"] == {"walk": [0.108, 0.132], "heavy.yaml": [0.2, 0.2]}


def test_the_simulator_and_a_running_stack_are_compared_too():
    running = plant_figures(Robot(WORN)) | {"left_wheel.kd": 5.0}
    (found,), _ = differences(read_sources([str(WORN), "sim", "stack"], "", lambda: running))
    assert (found.parameter, found.joints) == ("kd", ["left_wheel"])


def test_other_motors_are_warned_of_in_simulation_and_refused_on_hardware(tmp_path, caplog):
    trained = absolute_ranges(Robot("test_stand"), ["neck_pitch", "neck_yaw"], {})
    policy = linear_policy(tmp_path / "nod.onnx", np.eye(2), neck_contract(plant=trained))
    (tmp_path / "worn.yaml").write_text("extends: test_stand\nactuators: {small: {friction: 2}}")
    options = Options("test_stand", policy=(str(policy),))
    preflight(replace(options, driver="ros2_control"))
    assert not caplog.text
    worn = replace(options, robot=str(tmp_path / "worn.yaml"))
    preflight(worn)
    assert "friction is 2, outside 0 to 0.45 at neck_pitch and neck_yaw" in caplog.text
    with pytest.raises(AtlasError, match=r"nod\.onnx was not trained for"):
        preflight(replace(worn, driver="ros2_control"))

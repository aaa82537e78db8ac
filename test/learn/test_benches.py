"""`atlas identify` on CSV logs."""

import json
from pathlib import Path

import numpy as np
import pytest
from bench_logs import KD, KP, PENDULUM, SERVO, csv_text, pendulum, servo

from atlas_bringup.cli import main
from atlas_core.robot import Robot
from atlas_learn.identify import plots
from atlas_learn.identify.fitting import fit

WRITE_PLOTS = plots.write_plots


@pytest.fixture
def identify(capsys, monkeypatch, tmp_path):
    """Its JSON, or its refusal. Drawing takes longer than fitting, so it is left out."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plots, "write_plots", lambda *_: None)

    def run(log, *flags):
        if isinstance(log, str):
            Path("log.csv").write_text(log)
        status = main(
            ["identify", *map(str, ["log.csv" if isinstance(log, str) else log, *flags]), "--json"]
        )
        out, err = capsys.readouterr()
        return err if status else json.loads(out)

    return run


def some(found, truth):
    return {name: found["parameters"][name] for name in truth}


def test_a_pendulum_is_recovered_validated_and_plotted(identify, monkeypatch):
    monkeypatch.setattr(plots, "write_plots", WRITE_PLOTS)
    Path("second.csv").write_text(csv_text(pendulum(1)))
    found = identify(csv_text(pendulum()), "--bench", "pendulum", "--validate", "second.csv")
    assert some(found, PENDULUM) == pytest.approx(PENDULUM, rel=0.05)
    assert found["validation"]["torque_rms"] < 0.02 * found["validation"]["measured_torque_rms"]
    assert {"armature", "latency", "peak_torque"} <= found["undetermined"].keys()
    assert not PENDULUM.keys() & found["undetermined"].keys()
    assert Path(found["plot"]).read_bytes().startswith(b"\x89PNG")


def test_gaps_and_another_zero_leave_the_fit_alone(identify):
    rows = np.delete(pendulum(), np.r_[300:380, 700:720, 900], axis=0) + np.array([0, 2, 0, 0])
    found = identify(csv_text(rows))
    assert some(found, PENDULUM) == pytest.approx(PENDULUM, rel=0.05)
    assert found["parameters"]["zero_angle"] == pytest.approx(2, abs=0.01)


def test_a_known_load_gives_the_motors_own_figures_as_an_overlay(identify):
    believed = pendulum(load_friction=0.1) / [1, 1, 1, 0.8]
    known = "--mass-arm", PENDULUM["mass_arm"], "--load-inertia", 0.09
    found = identify(csv_text(believed), *known, "--robot", "test_stand", "--actuator", "small")
    small = Robot(found["overlay"]).file.actuators["small"]
    figures = small.torque_constant_ratio, small.armature, small.friction, small.load_friction
    assert figures == pytest.approx((0.8, 0.03, 0.2, 0.1), rel=0.1)
    assert small.peak_torque == 90


def test_a_servo_is_recovered_from_positions_alone(identify):
    found = identify(csv_text(servo(), "time,q,qdes"), "--kp", KP, "--kd", KD)
    assert some(found, SERVO) == pytest.approx(SERVO, rel=0.1)
    assert found["validation"]["position_rms"] < 0.1 * found["validation"]["ideal_position_rms"]


def test_the_held_out_part_has_no_say_in_the_fit(identify):
    rows, gains = servo().copy(), ("--kp", KP, "--kd", KD)
    rows[1400:, 1] += 0.1
    found = identify(csv_text(rows, "time,q,qdes"), *gains)
    assert some(found, SERVO) == pytest.approx(SERVO, rel=0.1)
    assert found["validation"]["position_rms"] == pytest.approx(0.1, rel=0.05)


@pytest.mark.parametrize(
    ("columns", "scales", "flags", "cause"),
    [
        ("time,q,x,tau", [1, 180 / np.pi, 1, 1], [], "seems to be in degrees"),
        ("time,q,dq,tau", [1, 1, 1, -1], [], "signs reversed"),
        ("time,q,dq,tau", [1, 0, 0, 1], [], "does not swing"),
        ("time,q,dq,tau", [1, 1, 1, 0], [], "always 0"),
        ("time,q,dq,x", 1, [], "--column torque=NAME"),
        ("time,q,dq,target", 1, [], "give --kp and --kd"),
        ("time,q,dq,tau", 1, ["--kp", 3], "--kp is not for a pendulum"),
        ("time,q,dq,tau", 1, ["--load-inertia", 3], "more than all that was found"),
        ("time,q,dq,tau", 1, ["--robot", "biped"], "both --robot and --actuator"),
    ],
)
def test_what_cannot_be_fitted_is_refused(identify, columns, scales, flags, cause, tmp_path):
    assert cause in identify(csv_text(pendulum() * scales, columns), *flags)
    assert [path.name for path in tmp_path.iterdir()] == ["log.csv"]


def test_intervals_hold_when_errors_are_correlated():
    rng, x, covered = np.random.default_rng(0), np.sin(np.linspace(0, 12, 1000)), 0
    for _ in range(60):
        y = 2 * x + np.convolve(rng.normal(0, 0.05, 1014), np.ones(15), "valid")
        slope = fit(lambda line, y=y: line["slope"] * x - y, {"slope": 1.0})["slope"]
        covered += abs(slope.value - 2) < slope.margin < 0.1
    assert covered >= 52  # the textbook interval alone covers four in ten


def test_a_real_pendulum(identify, outside_data):
    folder = outside_data / "actuators/pendulum"
    found = identify(folder / "ddp_measured.csv", "--validate", folder / "sysid_measured.csv")
    reference = {"inertia": 0.188, "mass_arm": 0.370}
    assert some(found, reference) == pytest.approx(reference, rel=0.1)
    assert found["validation"]["torque_rms"] < 0.5


def test_a_real_quadruped(identify, outside_data):
    log = outside_data / "actuators/go2/traj_0.csv"
    held_out = identify(log, "--kp", 20, "--kd", 1.5, "--joints", "FL_*")["validation"]
    assert held_out["position_rms"] < 0.5 * held_out["ideal_position_rms"]


def test_a_fit_with_nothing_to_plot_still_writes_its_image(tmp_path):
    WRITE_PLOTS(tmp_path / "fit.png", [])
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")

"""The report, on logs whose figures are known."""

import json
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest
from flight_logs import described, entry, write_log

from atlas_bringup.cli import main
from atlas_core.msgs import topics
from atlas_core.msgs.types import (
    KP,
    POSITION,
    JointCommand,
    JointState,
    JointValues,
    Odometry,
    Status,
)
from atlas_data.flight_log.reader import FlightLog
from atlas_data.flight_log.series import BINS, BinnedSeries
from atlas_data.flight_log.summary import LogSummary

MARKUP = r"<script>alert(1)</script> $\broken{$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def known_run(robot):
    """A second with one late tick, one slow answer, one straining knee and one fault."""
    knee = np.array([joint == "left_knee" for joint in robot.joints], dtype=float)
    setpoint = np.zeros((5, len(knee)))
    setpoint[POSITION], setpoint[KP] = 0.25 * knee, 100
    level, ahead = np.array([1.0, 0, 0, 0]), np.array([0.4, 0, 0])
    yield entry(topics.MODE, "walk", 0)
    for tick in (tick for tick in range(1, 500) if not 100 <= tick < 104):
        time, torque = tick / 500, np.nan if tick == 7 else -200
        state = JointState(time, robot.joints, 0 * knee, 3 * knee, torque * knee)
        yield entry(topics.JOINT_STATES, state, time)
        command = JointCommand(time, robot.joints, setpoint, "controller")
        yield entry(topics.JOINT_COMMAND, command, time + (0.0015 if tick == 50 else 0.0005))
        if tick % 50 == 1:
            yield entry(topics.VELOCITY_COMMAND, np.array([0.5, 0, 0]), time + 0.001)
            odometry = Odometry(time, "pelvis", ahead, level, ahead, 0 * ahead)
            yield entry(topics.ODOMETRY, odometry, time + 0.001)
            heat = JointValues(time, robot.joints, 25 + 40 * knee)
            yield entry(topics.TEMPERATURES, heat, time + 0.001)
    for time, values in enumerate([{"fault fall": MARKUP}] * 2 + [{}], start=2):
        yield entry(topics.DIAGNOSTICS, (time, [Status("controller", values=values)]), time)
    yield entry(topics.MODE, MARKUP[-10:], 5)


def test_the_report_gives_the_known_figures_and_keeps_text_as_text(
    biped_stack, tmp_path, monkeypatch, capsys
):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    root = tmp_path / "atlas/logs"
    write_log(root, [entry(topics.MODE, "older", 0)])
    folder = write_log(root, known_run(biped_stack.robot), described(biped_stack))

    assert main(["log", "report", "--json"]) == 0

    figures = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert figures["log"] == str(folder)
    ticks, latency = figures["intervals"]["joint_states"], figures["latencies"]["joint_command"]
    assert (ticks["median_ms"], ticks["max_ms"]) == pytest.approx((2, 10), rel=0.01)
    assert (latency["median_ms"], latency["max_ms"]) == pytest.approx((0.5, 1.5), rel=0.01)
    assert figures["velocity_rms"] == {"forward": 0.1, "sideways": 0, "turn": 0}
    assert list(figures["joints"]["left_knee"].values()) == [0.25, 3, 200, 65]
    assert list(figures["joints"]["right_knee"].values()) == [0, 0, 0, 25]
    assert [tuple(event.values()) for event in figures["events"][:3]] == [
        (0, "mode", "walk", ""),
        (2, "fault", "fall", MARKUP),
        (4, "cleared", "fall", ""),
    ]
    page = Page(tmp_path / figures["report"])
    assert MARKUP in page.text
    assert "script" not in page.tags
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"] * 5


def test_a_run_whose_plant_never_came_up_has_a_report(biped_stack, tmp_path):
    folder = write_log(tmp_path, [entry(topics.MODE, "passive", 0)], described(biped_stack))
    assert main(["log", "report", str(folder), "--output", str(tmp_path / "r.html")]) == 0
    assert "passive" in Page(tmp_path / "r.html").text


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("joints", [0, 1, 45])
def test_a_few_states_without_torques_are_summarised(count, joints, biped_stack, tmp_path):
    names, level = biped_stack.robot.joints[:joints], np.array([1.0, 0, 0, 0])
    messages = {
        topics.JOINT_STATES: JointState(0.0, names, *np.full((2, joints), 3.0), np.empty(0)),
        topics.JOINT_COMMAND: JointCommand(0.0, names, np.ones((5, joints)), "controller"),
        topics.ODOMETRY: Odometry(0.0, "pelvis", np.zeros(3), level, np.ones(3), np.ones(3)),
    }
    entries = [entry(*each, tick / 500) for tick in range(count) for each in messages.items()]
    summary = LogSummary(FlightLog(write_log(tmp_path, entries, described(biped_stack))))
    first = list(summary.figures()["joints"][biped_stack.robot.joints[0]].values())
    assert first == ([2, 3, None, None] if joints else [None] * 4)


def test_a_report_never_takes_the_place_of_a_log(tmp_path, capsys):
    (segment,) = write_log(tmp_path, [entry(topics.MODE, "passive", 0)]).glob("*.mcap")
    assert main(["log", "report", "--output", str(segment), str(segment)]) == 1
    assert "must end in .html" in capsys.readouterr().err


def test_without_matplotlib_it_names_the_extra():
    script = (
        "import sys; sys.modules['matplotlib'] = None; "
        "from atlas_bringup.cli import main; main(['log', 'report'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install 'matplotlib" in done.stderr


def test_an_hour_fits_the_bins_and_keeps_its_one_spike():
    series = BinnedSeries()
    for second in range(3600):
        series.add(second, 50.0 if second == 1234 else 1.0)
    times, means, peaks = series.read()
    assert len(times) <= BINS
    assert peaks.max() == 50
    assert times[peaks.argmax()] == pytest.approx(1234, abs=3)
    assert np.median(means) == 1


def test_a_missions_steps_are_events_though_each_is_repeated(tmp_path):
    news = [("running", "Start walk")] * 2 + [("running", "Wait"), ("failed", "it has stalled")]
    statuses = [Status("round.yaml", message=text, values={"state": state}) for state, text in news]
    entries = [entry(topics.MISSION_STATUS, it, time) for time, it in enumerate(statuses)]
    events = LogSummary(FlightLog(write_log(tmp_path, entries))).events.found
    assert [(event.time, event.name, event.detail) for event in events] == [
        (0, "round.yaml", "running: Start walk"),
        (2, "round.yaml", "running: Wait"),
        (3, "round.yaml", "failed: it has stalled"),
    ]

"""CSV as people save it gives the same numbers, or a message that names the cause."""

import re
import tracemalloc

import numpy as np
import pytest
from bench_logs import csv_text, pendulum

from atlas_core.errors import AtlasError
from atlas_data.bench_log.reader import read_bench_log

ROWS = pendulum()[:400]
CLEAN = csv_text(ROWS)
HEADER, BODY = CLEAN.split("\n", 1)
LINES = CLEAN.splitlines(keepends=True)
CONTINENTAL = CLEAN.replace(",", ";").replace(".", ",")
IN_OTHER_UNITS = ROWS * [1000, 180 / np.pi, 30 / np.pi, 1000]
WITH_SIGNS = csv_text(ROWS * [1e6, 180 / np.pi, 180 / np.pi, 1], "t/µs,q_°,dq (°/s),tau (N·m)")


@pytest.fixture
def read(tmp_path):
    def saved_and_read(content, **options):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_bench_log(path, **options)

    return saved_and_read


def assert_is_the_log(log):
    (joint,) = log.joints.values()
    assert log.period == pytest.approx(0.005)
    found = np.column_stack([joint[name] for name in ("position", "velocity", "torque")])
    np.testing.assert_allclose(found, ROWS[:, 1:], atol=1e-6)


SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": CONTINENTAL,
    "quoted decimal commas": re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "tabs, as UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "spaces": "# " + CLEAN.replace(",", "   "),
    "Windows": ("sep=;\n" + CONTINENTAL).replace("\n", "\r\n").encode("utf-8-sig"),
    "titles": 'Swing test, time and torque, "rig 2\ntime,12:30\n\n' + CLEAN,
    "order and case": csv_text(ROWS[:, ::-1], "TORQUE,Velocity, Position ,Time"),
    "other names": "t,q_meas,dq,motorTorque\n" + BODY,
    "units": csv_text(IN_OTHER_UNITS, "Time [ms],Angle (°),speed_rpm,Torque in mN·m"),
    **{
        f"signs in {encoding}": WITH_SIGNS.encode(encoding)
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252", "latin-1", "mac_roman", "cp850")
    },
    "an ordinal for a degree sign": WITH_SIGNS.replace("°", "º").encode("cp1252"),
    "UTF-8 after a serial port's noise": b"\xf0\x81\xfe\n" + WITH_SIGNS.encode(),
    "a byte order mark, and a footer in cp1252": CLEAN.encode("utf-8-sig") + b"\nby Zo\xeb",
    "a row of units": csv_text(IN_OTHER_UNITS, HEADER + "\nms,deg,[rpm],mNm"),
    "empty rows and a footer": "".join([*LINES[:9], "\n,,,\n", HEADER + "\n", *LINES[9:], "Sum,1"]),
    "a row of dashes": csv_text(ROWS, HEADER + "\ns,-,-,-"),
    "a column of notes": CLEAN.replace("\n", ",note\n"),
    "newest first": csv_text(ROWS[::-1]),
    "a repeated row": "".join(LINES[:50] + LINES[49:]),
    "thousands": "t (ms);q;dq;tau\n"
    + "\n".join(
        ";".join(f"{x:,.9f}" for x in row).translate(str.maketrans(",.", ".,"))
        for row in ROWS * [1000, 1, 1, 1]
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_it_reads_the_same_however_it_was_saved(way, read):
    assert_is_the_log(read(SAVED[way]))


def test_columns_and_their_units_can_be_named(read):
    text = csv_text(ROWS * [1000, 1, 1, 1], "Zeit,Winkel,velocity,Moment")
    assert_is_the_log(
        read(text, named={"time": "zeit (ms)", "position": "Winkel", "torque": "Moment"})
    )


def test_short_gaps_are_bridged_and_long_ones_are_not(read):
    text = "".join(LINES[:101] + LINES[141:]).replace(f"{ROWS[20, 1]:.9f}", "n/a")
    position = read(text).joints[""]["position"]
    assert position[20] == pytest.approx(ROWS[20, 1], abs=2e-3)
    assert np.isnan(position[101:139]).all()
    np.testing.assert_allclose(position[141:], ROWS[141:, 1], atol=1e-6)


def test_blank_cells_take_no_memory(tmp_path):
    names = [f"{quantity}_{joint}" for joint in range(300) for quantity in ("q", "tau", "target")]
    (path := tmp_path / "sparse.csv").write_text(
        ",".join(["time (ms)", *names]) + "".join(f"\n{row}" for row in range(20_000))
    )
    tracemalloc.start()
    try:
        with pytest.raises(AtlasError, match="fewer than 100 numbers"):
            read_bench_log(path, joints=["0"])
        assert tracemalloc.get_traced_memory()[1] < 20e6  # padded rows would take 150 MB
    finally:
        tracemalloc.stop()


def test_a_gap_in_time_counts_towards_the_limit(tmp_path):
    times = [*range(200), 400_000]
    header = ",".join(["time (ms)", *(f"q_{joint}" for joint in range(50))])
    (path := tmp_path / "gap.csv").write_text(header + "".join(f"\n{t}" + ",1" * 50 for t in times))
    with pytest.raises(AtlasError, match="51 columns of 400001 samples"):
        read_bench_log(path)


def test_joints_are_told_apart_by_name(read):
    text = csv_text(ROWS[:, [0, 1, 3, 2, 2]], "time,q_FL_hip,q_FR_hip,FR_hip_target,qdes_FL_hip")
    assert {name: set(joint) for name, joint in read(text).joints.items()} == {
        "fl_hip": {"position", "target"},
        "fr_hip": {"position", "target"},
    }
    (chosen,) = read(text, joints=["FR_*"]).joints.values()
    np.testing.assert_allclose(chosen["position"], ROWS[:, 3], atol=1e-6)


REFUSED = {
    "no header row names the time": BODY,
    "It begins ''": "",
    "not text": b"PK\3\4\0\0",
    "--column position=NAME": "time,x,velocity,torque\n" + BODY,
    "both 'tau' and 'torque'": "time,position,tau,torque\n" + BODY,
    "not in 'lbf ft'": "time,position,velocity,torque (lbf ft)\n" + BODY,
    "sign of its unit is lost": "time,position \ufffd,velocity,torque\n" + BODY,
    "line 2: 8 cells under 4 names; decimal commas": CLEAN.replace(".", ","),
    "line 22: 'oops' under 'position'": CLEAN.replace(f"{ROWS[20, 1]:.9f}", "oops"),
    "line 22: '0.5' under 'position'": CONTINENTAL.replace(
        f"{ROWS[20, 1]:.9f}".replace(".", ","), "0.5"
    ),
    "line 22: 'inf'": CLEAN.replace(f"{ROWS[20, 1]:.9f}", "inf"),
    "line 402: time goes back": CLEAN + BODY,
    "line 402: time leaps": CLEAN + "1e9,0,0,0",
    "more digits": csv_text(ROWS.round(2)),
    "a row every 5 s": csv_text(ROWS * [1000, 1, 1, 1]),
    "velocity is 9.5": csv_text(ROWS * [1, 1, 30 / np.pi, 1]),
    "29 rows": "".join(LINES[:30]),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause, read):
    with pytest.raises(AtlasError, match=re.escape(cause)):
        read(REFUSED[cause])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_a_joints_name_keeps_its_accents(read, encoding):
    text = csv_text(ROWS[:, [0, 1, 1]], "time,q_Hüfte,q_épaule")
    assert list(read(text.encode(encoding)).joints) == ["hüfte", "épaule"]

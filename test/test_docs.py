"""The manual's reference tables say what the code does."""

import re
import shlex
import sys
from dataclasses import fields
from itertools import takewhile
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from graphs import neck_contract

from atlas_bringup import scripting
from atlas_bringup.cli import parser
from atlas_control.faults import FAULTS
from atlas_core.behavior import Behavior, Entry, Envelope, Pickup
from atlas_core.msgs import topics
from atlas_core.robot.file import Actuator, RobotFile
from atlas_policy.contract import Contract, Observation
from atlas_policy.observations import ObservationBuilder
from atlas_policy.terms import TERMS, Senses, sense_widths, term_mirror
from atlas_sim.scenes import SCENES
from atlas_stack.options import Options

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
COMMANDS = (ROOT / "docs/reference/commands.md").read_text()
ROS_INTERFACE = (ROOT / "docs/reference/ros-interface.md").read_text()


def run_example(page):
    """The names that the page's first Python block defines."""
    script, *_ = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    exec(script, names := {"__name__": page})
    return names


def ros_types_in_code():
    """Of every topic and service. A text in `topics` is a service, unless it names a part."""
    values = [value for name, value in vars(topics).items() if name.isupper() and len(name) > 1]
    values += [each for value in values if isinstance(value, dict) for each in value.values()]
    values += [
        topics.camera("NAME"),
        topics.camera_info("NAME"),
        topics.start_service("<name>"),
        topics.ping_service("<node>"),
    ]
    parts = {*topics.OFFERS, *topics.POSE_TARGETS, *topics.TRACKERS}
    services = [each for each in values if isinstance(each, str) and each not in parts]
    return dict.fromkeys(services, "std_srvs/Trigger") | {
        each.name: each.codec.ros_type.replace("/msg/", "/")
        for each in values
        if isinstance(each, topics.Topic)
    }


def ros_types_in_manual():
    """A row has one type for all its names, or one for each. `…` repeats the first one's folder."""
    found = {}
    for cells in re.findall(r"^\| (`.*?) \| (.*?) \|", ROS_INTERFACE, re.M):
        names, types = (re.findall(r"`(.*?)`", cell) for cell in cells)
        names = [name.replace("…", names[0].rpartition("/")[0]) for name in names]
        found |= zip(names, types * len(names) if len(types) == 1 else types, strict=True)
    return found


def fault_rows():
    return [
        f"| `{name}` | {row.reaction.name.lower()} | {1000 * row.deadline:g} ms | {row.meaning} |"
        for name, row in FAULTS.items()
    ]


def test_the_fault_table_is_the_codes():
    rows = re.findall(
        r"^\| `\w+` \| \w+ \| \d+ ms .*", (ROOT / "docs/reference/safety.md").read_text(), re.M
    )
    assert rows == fault_rows()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("commands", [option.name for option in fields(Options)]),
        ("robots", [*RobotFile.model_fields, *Actuator.model_fields]),
        ("policies", [*TERMS, *Contract.model_fields, *Observation.model_fields]),
        ("policies", [*Behavior.model_fields, *Entry.model_fields, *Envelope.model_fields]),
        ("policies", [*Pickup.model_fields]),
    ],
)
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs/reference" / f"{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_the_table_of_topics_and_services_is_the_codes():
    assert ros_types_in_manual() == ros_types_in_code()


def test_the_list_of_scenes_is_the_codes():
    (listed,) = re.findall(r"The simulated world \((.*?)\)", COMMANDS)
    assert set(re.findall(r"`(\w+)`", listed)) == set(SCENES)


def test_every_command_is_listed():
    table = COMMANDS.partition("## Commands")[2].partition("##")[0]
    listed = set(re.findall(r"`atlas (\w+)", table))
    assert listed == set(re.findall(r"^    (\w+)", parser().format_help(), re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_use_commands_and_flags_that_exist(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
        for line in re.findall(r"^atlas (.*)", block.replace("\\\n", " "), re.M):
            words = shlex.split(line, comments=True)
            parser().parse_args(list(takewhile(lambda word: word[0] not in "&|>", words)))


@pytest.mark.parametrize(
    ("page", "goal"),
    [("guides/missions", (1.5, 0, 1.57)), ("get-started/first-steps", (1, 0.5, 0))],
)
def test_the_python_example_runs(capsys, page, goal):
    run_example(page)
    x, y, yaw = map(float, re.findall(r"-?\d+\.\d+(?:e-\d+)?", capsys.readouterr().out))
    assert (x, y, yaw) == pytest.approx(goal, abs=0.07)


def test_the_whole_body_example_prints_both_grasps(capsys, monkeypatch):
    monkeypatch.setattr(scripting, "connect", lambda: scripting.simulate("test_stand"))
    run_example("reference/whole-body")
    assert capsys.readouterr().out == "{'left_palm': 0.0, 'right_palm': 0.0}\n"


@pytest.mark.parametrize("library", ["numpy", "torch"])
def test_the_example_term_reads_and_mirrors(biped, monkeypatch, library):
    pytest.importorskip(library)
    xp = pytest.importorskip(f"array_api_compat.{library}")
    monkeypatch.setitem(TERMS, "tilted", run_example("reference/policies")["tilted"])
    contract = neck_contract(observations=[{"term": "tilted", "parameters": {"limit": 0.3}}])
    observer = ObservationBuilder(Contract(**contract), biped, biped.joints, xp)
    widths = sense_widths(len(biped.joints), 2)
    senses = Senses(**{name: xp.zeros((2, width)) for name, width in widths.items()})
    senses.gravity = xp.asarray([[0.1, 0.6, -0.8], [0.1, -0.6, -0.8]])
    seen, image = np.asarray(observer.observe(senses, xp.asarray([True, True])))
    assert seen == pytest.approx([0.1, 0.3])
    mirror = term_mirror("tilted", joints=None)
    assert seen[list(mirror.source)] * mirror.sign == pytest.approx(image)


def test_the_example_driver_reads_and_writes(biped, monkeypatch):
    monkeypatch.setitem(sys.modules, "acme", acme := Mock())
    driver, bus = (
        run_example("guides/hardware")["AcmeDriver"](biped, "can0"),
        acme.open.return_value,
    )
    acme.open.assert_not_called()
    driver.connect(None)
    acme.open.assert_called_once_with("can0", 1_000_000, biped.joints)

    rows = np.arange(5.0)[:, None] + np.zeros(len(biped.joints))
    joints = dict(zip(["position", "velocity", "torque"], rows, strict=False))
    imu = {"wxyz": [1, 0, 0, 0], "gyro": [0, 0, 1], "acceleration": [0, 0, 9.8]}
    bus.newest.side_effect = [None, SimpleNamespace(**joints, **imu, button=True)]
    assert driver.read(0.01) is None
    reading = driver.read(0.01)
    assert (reading.torque[0], reading.imu.angular_velocity, reading.estop) == (2, [0, 0, 1], True)

    driver.take_control()
    driver.let_go(rows)
    np.testing.assert_array_equal(bus.send.call_args.args, rows)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text().lower(), re.M)
    return [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {file}#{anchor}")
    assert not broken, "\n".join(broken)

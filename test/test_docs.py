"""The manual's reference tables say what the code does."""

import re
import shlex
from dataclasses import fields
from itertools import takewhile
from pathlib import Path

import pytest

from atlas_bringup.cli import parser
from atlas_bringup.options import Options
from atlas_control.faults import FAULTS
from atlas_core import topics
from atlas_core.behavior import Behavior, Entry, Envelope
from atlas_core.robot_file import Actuator, RobotFile
from atlas_policy.contract import Contract, Observation
from atlas_policy.terms import TERMS

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TOPICS = [
    t for t in [*vars(topics).values(), *topics.OFFERS.values()] if isinstance(t, topics.Topic)
]


def fault_rows():
    return [
        f"| `{name}` | {row.reaction.name.lower()} | {1000 * row.deadline:g} ms | {row.meaning} |"
        for name, row in FAULTS.items()
    ]


def test_the_fault_table_is_the_codes():
    rows = re.findall(r"^\| `\w+` \| \w+ \| \d+ ms .*", (ROOT / "docs/safety.md").read_text(), re.M)
    assert rows == fault_rows()


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("operating", [option.name for option in fields(Options)]),
        ("operating", [topic.name for topic in TOPICS]),
        ("robots", [*RobotFile.model_fields, *Actuator.model_fields]),
        ("policies", [*TERMS, *Contract.model_fields, *Observation.model_fields]),
        ("policies", [*Behavior.model_fields, *Entry.model_fields, *Envelope.model_fields]),
    ],
)
def test_every_name_is_documented(page, names):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    assert [name for name in names if f"`{name}`" not in text] == []


def test_every_command_is_listed():
    text = (ROOT / "docs/operating.md").read_text()
    listed = set(re.findall(r"`atlas (\w+)", text.partition("## Commands")[2].partition("##")[0]))
    assert listed == set(re.findall(r"^    (\w+)", parser().format_help(), re.M))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_use_commands_and_flags_that_exist(page):
    for block in re.findall(r"```sh\n(.*?)```", page.read_text(), re.S):
        for line in re.findall(r"^atlas (.*)", block.replace("\\\n", " "), re.M):
            words = shlex.split(line, comments=True)
            parser().parse_args(list(takewhile(lambda word: word[0] not in "&|>", words)))


def test_the_python_example_runs(capsys):
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/missions.md").read_text(), re.S)
    exec(script, {})
    x, y, yaw = map(float, re.findall(r"-?\d+\.\d+(?:e-\d+)?", capsys.readouterr().out))
    assert (x, y, yaw) == pytest.approx((1.5, 0, 1.57), abs=0.07)


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                slugs = [re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings]
                assert anchor in slugs, f"{page.name}: {file}#{anchor}"

"""The manual's reference tables say what the code does."""

import re
from dataclasses import fields
from pathlib import Path

import pytest

from atlas_bringup.options import Options
from atlas_control.faults import FAULTS
from atlas_core import topics
from atlas_core.behavior import Behavior, Entry, Envelope
from atlas_core.robot_file import Actuator, RobotFile
from atlas_policy.contract import Contract, Observation
from atlas_policy.terms import TERMS

ROOT = Path(__file__).resolve().parents[1]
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


def test_links_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"

"""pip and rosdep install the same product."""

import re
import runpy
from pathlib import Path
from xml.etree import ElementTree

import pytest

from atlas_core.errors import install_command

ROOT = Path(__file__).resolve().parents[1]
MANIFEST = ElementTree.parse(ROOT / "package.xml")
ROSDEP_KEYS = {"pin": "pinocchio", "pillow": "python3-pil", "xacro": "xacro"}


@pytest.fixture
def setup(monkeypatch):
    arguments = {}
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("setuptools.setup", lambda **given: arguments.update(given))
    runpy.run_path("setup.py")
    return arguments


def names(requirements):
    return {re.match(r"[\w.-]+", each)[0] for each in requirements}


def test_both_describe_one_package(setup):
    for key in ("name", "version", "description", "license", "maintainer"):
        assert MANIFEST.findtext(key) == setup[key]


def test_the_recipe_for_jazzy_installs_what_pip_would(setup):
    keys = {element.text for element in MANIFEST.findall("exec_depend")}
    (line,) = re.findall(r"pip install 'numpy<2' (.*)", (ROOT / "docs/install.md").read_text())
    needed = names(setup["install_requires"])
    assert {n for n in needed if ROSDEP_KEYS.get(n, f"python3-{n}") not in keys} == {*line.split()}
    wheels = names(setup["extras_require"]["ros"])
    assert {name.removeprefix("ros-").replace("-", "_") for name in wheels} <= keys


def test_every_file_beside_the_code_is_packaged(setup):
    packaged = {
        path
        for package, patterns in setup["package_data"].items()
        for pattern in patterns
        for path in (ROOT / package).glob(pattern)
    }
    files = {
        path for name in setup["packages"] for path in ROOT.glob(f"{name.replace('.', '/')}/**/*")
    }
    assert {p for p in files - packaged if p.is_file() and p.suffix not in (".py", ".pyc")} == set()


def test_a_missing_extra_is_installed_without_a_checkout():
    assert install_command("dataset").endswith("-m pip install 'pyarrow>=16' 'av>=14'")

"""pip and rosdep install the same product."""

import re
import runpy
import shlex
from pathlib import Path
from urllib.parse import urlparse
from xml.etree import ElementTree

import pytest

from atlas_core.errors import install_command
from atlas_stack import processes

ROOT = Path(__file__).resolve().parents[1]
MANIFEST = ElementTree.parse(ROOT / "package.xml")
EXEC_DEPENDS = {element.text for element in MANIFEST.findall("exec_depend")}
MANUAL = (ROOT / "docs/get-started/install.md").read_text().replace("\\\n", " ")
JAZZY = MANUAL.partition("## On ROS 2 Jazzy")[2]
ROSDEP_KEYS = {"pin": "pinocchio", "pillow": "python3-pil", "xacro": "xacro"}


@pytest.fixture
def setup(monkeypatch):
    arguments = {}
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr("setuptools.setup", lambda **given: arguments.update(given))
    runpy.run_path("setup.py")
    return arguments


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0]


def test_both_describe_one_package(setup):
    for key in ("name", "version", "description", "license", "maintainer"):
        assert MANIFEST.findtext(key) == setup[key]


def test_every_shipped_behavior_is_package_data(setup):
    package = ROOT / "atlas_policy"
    patterns = setup["package_data"][package.name]
    packed = {path for pattern in patterns for path in package.glob(pattern)}
    assert {*package.glob("behaviors/**/*.*")} <= packed


def test_the_recipe_for_jazzy_installs_what_pip_would(setup):
    """With the bounds, since any old release among the system's packages satisfies a bare name."""
    (line,) = re.findall(r"^pip install (.*)", JAZZY, re.M)
    needed = {name_of(each): each for each in setup["install_requires"]}
    by_rosdep = {n for n in needed if ROSDEP_KEYS.get(n, f"python3-{n}") in EXEC_DEPENDS}
    assert {needed[name] for name in needed.keys() - by_rosdep} == {*shlex.split(line)}
    wheels = map(name_of, setup["extras_require"]["ros"])
    assert {name.removeprefix("ros-").replace("-", "_") for name in wheels} <= EXEC_DEPENDS


def test_the_recipe_for_jazzy_holds_numpy_for_every_later_install():
    before = JAZZY.partition("\npip install")[0]
    (file,) = re.findall(r"printf 'numpy<2\S*' > (\S+)", before)
    assert f'pip config --site set install.constraint "$PWD/{file}"' in before


def test_rosdep_installs_what_the_launch_files_need():
    source = (ROOT / "atlas_bringup/launching.py").read_text()
    imported = re.findall(r"^from ((?:ament|launch)\w*)", source, re.M)
    assert {*imported, "ros2launch"} <= EXEC_DEPENDS


def test_the_git_url_names_a_host():
    """pip 23, which Python 3.11 and 3.12 bring, refuses `name @ git+file:///path`."""
    (url,) = re.findall(r" @ (git\+[^']*)", MANUAL)
    assert urlparse(url).netloc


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
    left = {path for path in files - packaged if path.is_file() and path.suffix != ".py"}
    assert {path for path in left if path.parent.name != "__pycache__"} == set()


def test_a_missing_extra_is_installed_without_a_checkout():
    assert "-m pip install 'pyarrow>=16' 'av" in install_command("dataset")


def test_ros_can_run_every_node():
    assert {path.name for path in (ROOT / "libexec").iterdir()} == {"atlas", *processes.ALL}

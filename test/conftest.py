import os
import shutil
from contextlib import nullcontext
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import settings
from stalls import MachineStalled, blaming_stalls

from atlas_core.robot import Robot, urdf
from atlas_core.ros.dds_profile import limit_discovery
from atlas_stack.options import Options
from atlas_stack.stack import Stack

ROOT = Path(__file__).resolve().parents[1]
OUTSIDE_DATA = ROOT.parent / "shared" / "data"

# A private domain, so that tests never meet a robot, or each other.
os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
limit_discovery("localhost")
# Threads that spin while they wait make a test crawl on a busy machine.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makemodule(module_path, parent):
    """launch_testing's plugin imports each file itself, and one that skips would skip them all."""
    if module_path.stem.endswith("_launch"):
        return None
    return pytest.Module.from_parent(parent, path=module_path)


def pytest_itemcollected(item):
    if item.path.parent.name == "integration":
        item.add_marker("live")
    if item.get_closest_marker("live"):
        item.add_marker(pytest.mark.flaky(reruns=2, only_rerun=[MachineStalled.__name__]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    with blaming_stalls() if item.get_closest_marker("live") else nullcontext():
        return (yield)


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keeps flight logs out of the user's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(scope="session", autouse=True)
def built_in_models_expand_once():
    """No test changes those files, and hundreds would wait for xacro."""
    expand, expanded = urdf._expand_xacro, {}

    def remembered(path, arguments):
        if not path.resolve().is_relative_to(ROOT):
            return expand(path, arguments)
        if (key := (path, *arguments.items())) not in expanded:
            expanded[key] = expand(path, arguments)
        return deepcopy(expanded[key])

    urdf._expand_xacro = remembered


@pytest.fixture(scope="session")
def biped():
    return Robot("biped")


@pytest.fixture(scope="session")
def biped_stack():
    return Stack(Options())


@pytest.fixture(scope="session")
def outside_data():
    if not OUTSIDE_DATA.is_dir():
        pytest.skip("other people's models and policies are not beside this checkout")
    return OUTSIDE_DATA


@pytest.fixture(scope="session")
def g1_playground(outside_data, tmp_path_factory):
    """A folder with our example's robot.yaml and joystick.yaml, and the files that they name."""
    folder = tmp_path_factory.mktemp("g1")
    shutil.copytree(ROOT / "examples" / "g1_playground", folder, dirs_exist_ok=True)
    for source in ("robots/g1_playground", "policies/playground_g1"):
        for path in (outside_data / source).iterdir():
            (folder / path.name).symlink_to(path)
    return folder

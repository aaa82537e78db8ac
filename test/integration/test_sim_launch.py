"""The launch files under launch_testing. test_atlas_up.py runs the same checks without launch."""

import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_ros", reason="ROS's launch is not installed")

import launch_testing
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch_testing.actions import ReadyToTest
from live import private_namespace, watching
from stack_checks import CHECKS, drives_at_the_commanded_speed, waits_supported_in_a_pose

LAUNCH_FILES = Path(__file__).resolve().parents[2] / "launch"


@pytest.mark.launch_test
@launch_testing.parametrize("launch_file", ["sim", "wheeled", "test_stand"])
def generate_test_description(launch_file):
    namespace = private_namespace()
    path = str(LAUNCH_FILES / f"{launch_file}.launch.py")
    stack = IncludeLaunchDescription(path, launch_arguments=[("namespace", namespace)])
    return LaunchDescription([stack, ReadyToTest()]), {"namespace": namespace}


class TestRunningStack(unittest.TestCase):
    def test_passes_its_checks(self, launch_file, namespace):
        with watching(namespace) as watcher:
            for check in CHECKS if launch_file == "sim" else [waits_supported_in_a_pose]:
                check(watcher)
            if launch_file == "wheeled":
                drives_at_the_commanded_speed(watcher)


@launch_testing.post_shutdown_test()
class TestShutdown(unittest.TestCase):
    def test_every_node_ends_cleanly(self, proc_info):
        launch_testing.asserts.assertExitCodes(proc_info)

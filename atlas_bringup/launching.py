"""The table of processes as a description for ROS's launch.

`ros2 launch` may run under another Python than the nodes do, so this imports none of their
libraries, and has `atlas up --check` read the files.
"""

import json
import os
import subprocess
from dataclasses import fields
from pathlib import Path

from ament_index_python.packages import PackageNotFoundError, get_package_prefix
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, LogInfo, OpaqueFunction, Shutdown
from launch.events.process import ProcessExited
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from rclpy import get_rmw_implementation_identifier

from atlas_core.errors import AtlasError
from atlas_core.ros.dds_profile import dds_environment, limit_discovery
from atlas_stack import processes
from atlas_stack.options import Options

PACKAGE = "atlas_humanoid"
EXIT_TIME = 3.0  # s between SIGINT, SIGTERM and SIGKILL, in simulation


def describe(configuration: str, *, needs_driver: bool = False) -> LaunchDescription:
    """The launch description of a whole stack, with every option as a launch argument."""
    arguments = [DeclareLaunchArgument("rviz", default_value="false", description="open RViz")]
    for option in fields(Options):
        default = configuration if option.name == "configuration" else option.default
        text = "" if default == () else str(default).lower()
        description = option.metadata["help"] + ("; comma-separated" if default == () else "")
        required = needs_driver and option.name == "driver"
        arguments.append(
            DeclareLaunchArgument(
                option.name, default_value=None if required else text, description=description
            )
        )
    return LaunchDescription([*arguments, OpaqueFunction(function=_nodes, args=[needs_driver])])


def _nodes(context: LaunchContext, needs_driver: bool) -> list[Action]:
    options = Options.from_values(context.launch_configurations)
    if needs_driver and not options.driver:
        raise AtlasError("name a driver; there is no default")
    limit_discovery(options.discovery)
    environment = dds_environment(get_rmw_implementation_identifier())
    description = _check(options)
    nodes = [
        Node(
            package=PACKAGE,
            executable=process.name,
            name=process.name,
            namespace=options.namespace or None,
            arguments=[processes.WITH_PARENT],
            ros_arguments=options.as_parameters(),
            output="screen",
            respawn=True,
            respawn_delay=processes.RESTART_DELAY,
            on_exit=_give_up_on_bad_input if process is processes.plant(options) else None,
            sigterm_timeout=str(processes.PARK_TIMEOUT if options.driver else EXIT_TIME),
            sigkill_timeout=str(EXIT_TIME),
        )
        for process in processes.processes(options)
    ]
    clock: dict[str, object] = {"use_sim_time": True}  # on hardware too, stamps are plant time
    model = {"robot_description": ParameterValue(description, value_type=str)}
    nodes.append(_if_installed("robot_state_publisher", options, environment, [], clock | model))
    if context.launch_configurations["rviz"].lower() == "true":
        layout = Path(get_package_prefix(PACKAGE), "share", PACKAGE, "launch", "atlas.rviz")
        nodes.append(_if_installed("rviz2", options, environment, ["-d", str(layout)], clock))
    return nodes


def _give_up_on_bad_input(event: ProcessExited, _: LaunchContext) -> list[Action]:
    """Without a plant there is no robot to keep up, and no use in trying again."""
    return [Shutdown(reason="no plant")] if event.returncode == processes.BAD_INPUT else []


def _check(options: Options) -> str:
    """Refuse bad files with one message, before any node starts. Returns the robot's URDF."""
    atlas = Path(get_package_prefix(PACKAGE), "lib", PACKAGE, "atlas")
    command = [str(atlas), "up", *options.as_flags(), "--check", "--json"]
    # launch_testing would not wait for the first compilation, so that is left to the controller.
    interpreted = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=interpreted)
    if result.returncode:
        raise AtlasError(result.stderr.strip())
    return json.loads(result.stdout)["robot_description"]


def _if_installed(
    package: str,
    options: Options,
    environment: dict[str, str],
    arguments: list[str],
    parameters: dict[str, object],
) -> Action:
    """One of ROS's own nodes. `environment` closes it to the network as ours close themselves."""
    try:
        get_package_prefix(package)
    except PackageNotFoundError:
        return LogInfo(msg=f"{package} is not installed, so it is not started")
    namespace = options.namespace or None
    return Node(
        package=package,
        executable=package,
        namespace=namespace,
        arguments=arguments,
        parameters=[parameters],
        additional_env=environment,
    )

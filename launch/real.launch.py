"""A real robot, through the driver that is named. It starts passive."""

from launch import LaunchDescription

from atlas_bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("biped", needs_driver=True)

"""The robot on wheels, in simulation unless a driver is named."""

from launch import LaunchDescription

from atlas_bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("wheeled")

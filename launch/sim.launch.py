"""The biped, in simulation."""

from launch import LaunchDescription

from atlas_bringup.launching import describe


def generate_launch_description() -> LaunchDescription:
    return describe("biped")

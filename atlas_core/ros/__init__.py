"""The transport on ROS 2, and its DDS settings."""

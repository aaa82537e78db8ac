"""What every node shares: robot description, behaviors, messages, ROS transport."""

CONFIGURATIONS = ("biped", "wheeled", "test_stand")  # of the built-in robot

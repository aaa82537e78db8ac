"""What every node shares: robot description, behaviors, messages, ROS transport."""

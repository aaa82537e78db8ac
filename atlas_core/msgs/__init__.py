"""What the nodes tell each other: message types, topics, and their layout in ROS types."""

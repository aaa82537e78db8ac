"""Running a Large Behavior Model: from a prompt and images to task-space commands at 30 Hz."""

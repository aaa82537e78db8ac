"""Teleoperation: an operator's movements become the task-space command, one to one."""

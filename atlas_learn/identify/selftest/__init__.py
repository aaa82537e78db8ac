"""Checking a hoisted robot's joints: a slow path for them, and what their torques then tell."""

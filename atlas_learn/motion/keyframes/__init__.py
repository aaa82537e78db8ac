"""Keyframe animations: interpolated with IK, or rehearsed in simulation and refined."""

"""Whole-body control in task space."""

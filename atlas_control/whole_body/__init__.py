"""Whole-body control: a task-space inverse dynamics QP, and its planners. Start at `control.py`."""

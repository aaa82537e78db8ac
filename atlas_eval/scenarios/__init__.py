"""Judged trials of the whole stack in lockstep.

A module here may have a table `SCENARIOS`, from a name for `atlas eval` to a function that
makes the `Trial` for a `Request`.
"""

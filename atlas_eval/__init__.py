"""Judges a whole stack: the scenarios of `atlas eval`, `atlas check`, and flight log analyses."""

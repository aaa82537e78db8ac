"""Demonstrations in the LeRobot v3.0 format: writing, reading, reviewing and checking them."""

from importlib.util import find_spec

from atlas_core.errors import missing_extra

if not (find_spec("pyarrow") and find_spec("av")):
    raise missing_extra("a dataset", "dataset")

"""Demonstrations in LeRobot's formats: writing, reading, reviewing, checking and exporting them."""

from importlib.util import find_spec

from atlas_core.errors import missing_extra

if not (find_spec("pyarrow") and find_spec("av")):
    raise missing_extra("a dataset", "dataset")

"""Motions: a robot's reference motion, its file, and the files that one can be made from."""

from atlas_data.motion.file import Motion, read_motion, write_motion

__all__ = ["Motion", "read_motion", "write_motion"]

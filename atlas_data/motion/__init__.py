"""Motions: a robot's reference motion, its file, and the BVH clips that one can be made from."""

from atlas_data.motion.file import read_motion, write_motion
from atlas_data.motion.motion import Motion

__all__ = ["Motion", "read_motion", "write_motion"]

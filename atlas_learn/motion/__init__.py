"""References for a robot to follow, from a keyframe animation, a flight log or a BVH clip."""

from atlas_learn.motion.loading import load_reference

__all__ = ["load_reference"]

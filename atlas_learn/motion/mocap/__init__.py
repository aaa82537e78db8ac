"""Retargeting of motion capture: from a BVH clip to a human motion, and from that to a robot's."""

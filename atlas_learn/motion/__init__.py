"""Reference motions for a robot, made from motion capture, keyframes, a log or another robot's.

`loading` is the way in. `mocap/` retargets a person's motion, `keyframes/` plays an animation, and
both pose the robot with the inverse kinematics of `ik/`.
"""

from atlas_learn.motion.loading import load_reference

__all__ = ["load_reference"]

# The G1 as a stick figure, from which a motion that was made for it is fitted to other robots.
# It cannot be simulated: for that, `atlas robot init` describes Unitree's own model.
extends: unitree_g1
model: unitree_g1_skeleton.xacro
imu: {frame: pelvis}
soles:
  left_ankle_roll_link: {size: [0.17, 0.06, 0.01], position: [0.035, 0, -0.03]}
  right_ankle_roll_link: {size: [0.17, 0.06, 0.01], position: [0.035, 0, -0.03]}

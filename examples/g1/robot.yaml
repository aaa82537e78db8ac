# A Unitree G1, as `atlas robot init` describes it. Put Unitree's own URDF beside this file; its
# meshes are optional.
extends: unitree_g1
model: g1_29dof_rev_1_0.urdf

frames:
  left_hand_target: {link: left_wrist_yaw_link, position: [0.11, 0, 0], rpy: [1.5708, 0, -1.5708]}
  right_hand_target: {link: right_wrist_yaw_link, position: [0.11, 0, 0], rpy: [-1.5708, 0, 1.5708]}
  head_camera_optical:
    {link: torso_link, position: [0.0577, 0.0175, 0.4299], rpy: [-2.4016, 0, -1.5708]}

hands: [left_wrist_yaw_link, right_wrist_yaw_link]
targets:
  left_hand: left_hand_target
  right_hand: right_hand_target
  left_foot: left_ankle_roll_link
  right_foot: right_ankle_roll_link
  torso: torso_link
cameras:
  head: {frame: head_camera_optical, vertical_fov: 0.74, size: [180, 320]}

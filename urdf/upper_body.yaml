# What all three configurations share.
extends: actuators.yaml
version: 1
name: atlas
model: atlas.urdf.xacro

joints:  # kp (N·m/rad) and kd (N·m·s/rad) hold a pose when no policy drives the joint
  "*_shoulder_*": {actuator: large, kp: 400, kd: 20}
  "*_elbow": {actuator: large, kp: 400, kd: 15}
  "*_forearm_roll": {actuator: small, kp: 100, kd: 4}
  "*_wrist_*": {actuator: small, kp: 100, kd: 4}
  "neck_*": {actuator: small, kp: 60, kd: 3}
  "*_finger_*": {actuator: finger, kp: 10, kd: 0.3}
  "*_thumb_*": {actuator: finger, kp: 10, kd: 0.3}

groups:
  left_arm: [left_shoulder_*, left_elbow, left_forearm_roll, left_wrist_*]
  right_arm: [right_shoulder_*, right_elbow, right_forearm_roll, right_wrist_*]
  left_gripper: [left_finger_*, left_thumb_*]
  right_gripper: [right_finger_*, right_thumb_*]
  neck: [neck_*]

poses:
  home:
    "*_shoulder_pitch": 0.15
    left_shoulder_roll: 0.15
    right_shoulder_roll: -0.15
    "*_elbow": -0.5
    left_forearm_roll: -1.57
    right_forearm_roll: 1.57
    "*_finger_*": -0.4
  # A teleoperator's trigger moves the fingers from the one to the other.
  open: {"*_finger_*_base": -1.05, "*_finger_*_tip": 0, "*_thumb_base": -2.05}
  closed: {"*_finger_*_base": -1.95, "*_finger_*_tip": 0, "*_thumb_base": -1.15}

hands: [left_palm, right_palm]
targets: {left_hand: left_hand, right_hand: right_hand}
imu: {frame: imu}
cameras:
  left: {frame: left_camera, vertical_fov: 1.57}
  right: {frame: right_camera, vertical_fov: 1.57}

surfaces:  # later rows win
  "*": {friction: 0.6}
  "*_rod": {shape: capsule}
  "*_shell": {shape: ellipsoid}
  "*_pad*": {friction: 1.0}

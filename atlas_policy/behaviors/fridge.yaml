version: 1
name: fridge
description: Lift the fridge behind the robot, and carry it where cmd_vel steers
robot: atlas
policy: fridge.onnx
entry:
  configurations: [biped]
  from_balance: true
  from_home: true
  max_speed: 0.3
  max_tilt: 0.2
  heat_margin: 40
envelope: {max_tilt: 2.0}
hand_over: 0.1
way_out:
  rewind: 10.0
  needs_support: false
  aborts:
  - reason: 'its arms are empty: the load was missed or lost'
    below: {left_shoulder_roll: -0.17}
    above: {right_shoulder_roll: 0.17}
    skips_rewind: true
  - reason: the load is too heavy to move
    below: {left_ankle_pitch: -1.3, right_ankle_pitch: -1.3}
    during: [4.2, 6.6]
  - reason: the load is too heavy for the waist, or is badly gripped
    below: {waist_pitch: 0.7}
    during: [5.8, 6.5]
  - reason: the load is too heavy for the knees
    above: {left_knee: 1.9, right_knee: 1.9}
    during: [5.8, 7.7]
load:
  pickup:
    size: [0.465, 0.465, 0.675]
    position: [-0.49, 0.0, 0.3375]
    size_tolerance: 0.085
    height_tolerance: 0.175
    tolerance: 0.08
    yaw_tolerance: 0.349
    span: 1.3
successor: walk

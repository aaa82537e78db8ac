version: 1
name: jump_360
description: Jump with a full turn to the left, and spin on for a third more
robot: atlas
policy: jump_360.onnx
entry:
  configurations: [wheeled]
  max_tilt: 0.2
  max_speed: 0.3
  max_spin: 0.6
  from_balance: true
  from_home: true
  heat_margin: 40.0
envelope:
  max_tilt: 1.0
  min_height: 0.4
  phases:
  - during: [0.54, 3.0]
    tilt: [0.0, 1.0]
hand_over: 0.15
duration: 4.0
successor: drive

version: 1
name: get_up
description: Get up from the floor, face up or face down
robot: atlas
policy: get_up.onnx
entry:
  configurations: [biped]
  max_tilt: 3.14
  min_tilt: 0.8
  max_speed: 0.3
  max_pose_error: 6.283185307179586
  from_home: true
envelope:
  max_tilt: 1.0
  min_height: 0.4
  phases:
  - during: [0.0, 3.6]
    tilt: [0.0, 3.5]
  - during: [3.6, 4.5]
    tilt: [0.5, 2.5]
  - during: [4.5, 5.04]
    tilt: [0.5, 2.0]
  - during: [5.04, 5.72]
    tilt: [0.5, 2.5]
  - during: [5.72, 5.78]
    tilt: [0.0, 2.5]
  - during: [5.78, 6.18]
    tilt: [0.0, 2.0]
  - during: [6.18, 6.48]
    tilt: [0.0, 1.5]
  - during: [6.48, 7.28]
    tilt: [0.0, 1.0]
  - during: [7.28, 7.78]
    tilt: [0.0, 1.5]
  - during: [7.78, 8.42]
    tilt: [0.0, 1.0]
hand_over: 0.6
duration: 9.6
successor: walk
on_stop: damp
on_fault: damp

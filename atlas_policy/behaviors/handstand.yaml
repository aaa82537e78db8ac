version: 1
name: handstand
description: Stand on the hands for 3 s
robot: atlas
policy: handstand.onnx
entry:
  configurations: [biped]
  max_tilt: 0.2
  max_speed: 0.3
  max_spin: 0.6
  from_balance: true
  from_home: true
  heat_margin: 40.0
envelope:
  max_tilt: 1.26
  min_height: 0.4
  phases:
  - during: [1.28, 1.42]
    tilt: [0.0, 1.5]
  - during: [1.42, 1.96]
    tilt: [0.0, 2.0]
  - during: [1.96, 2.02]
    tilt: [0.0, 2.5]
  - during: [2.02, 2.46]
    tilt: [0.5, 2.5]
  - during: [2.46, 2.52]
    tilt: [0.5, 3.0]
  - during: [2.52, 3.12]
    tilt: [1.0, 3.0]
  - during: [3.12, 3.14]
    tilt: [1.5, 3.0]
  - during: [3.14, 4.12]
    tilt: [1.5, 3.5]
  - during: [4.12, 8.72]
    tilt: [2.0, 4.0]
  - during: [8.72, 9.46]
    tilt: [1.5, 3.5]
  - during: [9.46, 10.1]
    tilt: [1.0, 3.0]
  - during: [10.1, 10.16]
    tilt: [0.5, 3.0]
  - during: [10.16, 10.94]
    tilt: [0.5, 2.5]
  - during: [10.94, 11.02]
    tilt: [0.5, 2.0]
  - during: [11.02, 11.58]
    tilt: [0.0, 2.0]
  - during: [11.58, 11.72]
    tilt: [0.0, 1.5]
hand_over: 0.15
duration: 13.8
successor: walk

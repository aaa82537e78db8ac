version: 1
name: backflip
description: Turn a backward somersault
robot: atlas
policy: backflip.onnx
entry:
  configurations: [biped]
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
  - during: [0.54, 1.08]
    tilt: [0.0, 1.0]
  - during: [1.08, 1.34]
    tilt: [0.0, 1.5]
  - during: [1.34, 1.44]
    tilt: [0.0, 2.0]
  - during: [1.44, 1.48]
    tilt: [0.0, 2.5]
  - during: [1.48, 1.5]
    tilt: [0.0, 3.0]
  - during: [1.5, 1.54]
    tilt: [0.0, 3.5]
  - during: [1.54, 1.58]
    tilt: [0.0, 4.0]
  - during: [1.58, 1.62]
    tilt: [0.5, 4.0]
  - during: [1.62, 1.7]
    tilt: [1.0, 4.0]
  - during: [1.7, 1.74]
    tilt: [0.5, 4.0]
  - during: [1.74, 1.76]
    tilt: [0.5, 3.5]
  - during: [1.76, 1.78]
    tilt: [0.0, 3.5]
  - during: [1.78, 1.84]
    tilt: [0.0, 3.0]
  - during: [1.84, 1.92]
    tilt: [0.0, 2.5]
  - during: [1.92, 2.0]
    tilt: [0.0, 2.0]
  - during: [2.0, 2.12]
    tilt: [0.0, 1.5]
  - during: [2.12, 2.38]
    tilt: [0.0, 1.0]
hand_over: 0.15
duration: 4.0
successor: walk

version: 1
name: side_dash
description: Dash 1.5 m to the left, still facing ahead
robot: atlas
policy: side_dash.onnx
entry:
  configurations: [wheeled]
  max_tilt: 0.2
  max_speed: 0.3
  max_spin: 0.6
  from_balance: true
  from_home: true
envelope:
  max_tilt: 1.05
  min_height: 0.4
  phases:
  - during: [0.3, 2.6]
    tilt: [0.0, 1.0]
hand_over: 0.06
duration: 3.0
successor: drive

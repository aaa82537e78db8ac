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
load:
  lift_time: 10.0
  empty_at: {left_shoulder_roll: -0.17, right_shoulder_roll: 0.17}
successor: walk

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
  aborts:
    - reason: "its arms are empty: the load was missed or lost"
      below: {left_shoulder_roll: -0.08}
      above: {right_shoulder_roll: 0.08}
      skips_rewind: true
load:
  pickup: {size: [0.45, 0.45, 0.65], position: [-0.49, 0, 0.325], span: 1.3}
successor: walk

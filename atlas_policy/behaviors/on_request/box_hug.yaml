version: 1
name: box_hug
description: Hug the box on the table ahead, and carry it where cmd_vel steers
robot: atlas
policy: box_hug.onnx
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
  rewind: 6.8
  needs_support: true
  aborts:
  - reason: 'its arms are empty: the load was missed or lost'
    below: {left_shoulder_roll: -0.13}
    above: {right_shoulder_roll: 0.13}
    skips_rewind: true
load: {}
successor: walk

version: 1
name: shoulder_carry
description: Take the beam on the rack on to the shoulder, and carry it where 
  cmd_vel steers
robot: atlas
policy: shoulder_carry.onnx
entry:
  configurations: [biped]
  from_balance: true
  from_home: true
  max_speed: 0.3
  max_tilt: 0.2
  heat_margin: 40
envelope: {max_tilt: 2.0}
hand_over: 0.1
way_out: {rewind: 10.0, needs_support: true}
load: {}
successor: walk

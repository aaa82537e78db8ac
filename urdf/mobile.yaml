# What the biped and the wheeled configuration share.
extends: upper_body.yaml

joints:
  "*_hip_pitch": {actuator: large, kp: 400, kd: 20}
  "*_hip_roll": {actuator: large, kp: 400, kd: 20}
  "*_hip_yaw": {actuator: small, kp: 100, kd: 5}
  "*_knee": {actuator: large, kp: 400, kd: 20}
  "waist_*": {actuator: large, kp: 900, kd: 40}

groups:
  waist: [waist_*]

poses:
  home: {"*_hip_pitch": -0.25, "*_knee": 0.5}

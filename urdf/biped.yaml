extends: mobile.yaml
configuration: biped
model_arguments: {configuration: biped}
feet: [left_foot, right_foot]

joints:
  "*_ankle_pitch": {actuator: large, kp: 400, kd: 20}
  "*_ankle_roll": {actuator: small, kp: 100, kd: 5}

groups:
  legs: ["*_hip_*", "*_knee", "*_ankle_*"]

poses:
  home: {"*_ankle_pitch": -0.25}

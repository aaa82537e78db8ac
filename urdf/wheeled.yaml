extends: mobile.yaml
configuration: wheeled
model_arguments: {configuration: wheeled}
feet: [left_tyre, right_tyre]

joints:
  "*_wheel": {actuator: large, kp: 0, kd: 12}

groups:
  legs: ["*_hip_*", "*_knee", "*_wheel"]

surfaces:
  "*_tread_*": {friction: 1.0}

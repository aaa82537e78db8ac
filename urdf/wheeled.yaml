extends: mobile.yaml
configuration: wheeled
model_arguments: {configuration: wheeled}
feet: [left_tyre, right_tyre]

joints:
  "*_wheel": {actuator: large, kp: 0, kd: 12}
  # Without ankles, the hips alone keep the legs from shearing and the wheels from wandering.
  "*_hip_roll": {actuator: large, kp: 1400, kd: 45}
  "*_hip_yaw": {actuator: small, kp: 300, kd: 10}
  "*_hip_pitch": {actuator: large, kp: 800, kd: 30}
  "*_knee": {actuator: large, kp: 800, kd: 30}

groups:
  legs: ["*_hip_*", "*_knee", "*_wheel"]

surfaces:
  "*_tread_*": {friction: 1.0}

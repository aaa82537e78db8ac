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

poses:
  # It cannot rest on two wheels, so parking lowers it from a crouch onto knees and hands.
  parking: &folded
    "*_hip_pitch": -2.0
    "*_knee": 2.4
    waist_pitch: 0.85
    "*_shoulder_pitch": -1.8
    left_shoulder_roll: 0.3
    right_shoulder_roll: -0.3
    "*_elbow": -0.1
    left_forearm_roll: -3.1
    right_forearm_roll: 3.1
    "*_wrist_pitch": 0.7
    "*_finger_*": 0
    neck_pitch: -0.5
  parked:
    <<: *folded
    "*_hip_pitch": -2.4
    "*_knee": 2.0
    "*_elbow": -0.3

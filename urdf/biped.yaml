extends: mobile.yaml
configuration: biped
model_arguments: {configuration: biped}
feet: [left_foot, right_foot]
targets: {left_foot: left_sole, right_foot: right_sole, torso: torso}

joints:
  "*_ankle_pitch": {actuator: large, kp: 400, kd: 20}
  "*_ankle_roll": {actuator: small, kp: 100, kd: 5}

groups:
  legs: ["*_hip_*", "*_knee", "*_ankle_*"]

poses:
  home: {"*_ankle_pitch": -0.25}
  # Parking tips it forward from a crouch onto hands and knees, where it rests without power.
  # It lands on bent arms, since it would vault over straight ones.
  parking: &reaching_down
    "*_hip_pitch": -1.77
    "*_knee": 2.43
    "*_ankle_pitch": -1.12
    waist_pitch: 0.68
    "*_shoulder_pitch": -1.35
    left_shoulder_roll: 0.3
    right_shoulder_roll: -0.3
    "*_elbow": -0.35
    left_forearm_roll: -3.1
    right_forearm_roll: 3.1
    "*_wrist_pitch": 0.38
    "*_finger_*": 0
    neck_pitch: -0.5
  parked:
    <<: *reaching_down
    "*_hip_pitch": -2.4
    "*_knee": 2.48
    "*_ankle_pitch": -1.32
    "*_shoulder_pitch": -1.8
    "*_elbow": -0.65
    "*_wrist_pitch": 0.7

# A courtly bow: the right arm sweeps out and across the waist, and the left goes behind.
version: 1
angles: degrees

poses:
  bowed:
    "*_hip_pitch": -60
    "*_knee": 38
    "*_ankle_pitch": -12
    waist_pitch: 24
    neck_pitch: 15
    right_shoulder_pitch: -45
    right_shoulder_roll: -12
    right_shoulder_yaw: 65
    right_elbow: -85
    left_shoulder_pitch: 35
    left_shoulder_roll: 25
    left_elbow: -15

keys:
  - {time: 0.0, pose: home}
  - {time: 0.2}
  - time: 0.9
    balanced: true
    joints: {right_shoulder_pitch: -30, right_shoulder_roll: -45, right_elbow: -40}
  - {time: 1.9, pose: bowed}
  - {time: 2.4}
  - {time: 3.8, pose: home, balanced: false}
  - {time: 4.0}

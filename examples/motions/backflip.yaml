# A standing back tuck. The figures are from `atlas refine`.
version: 1
rehearsed: true
angles: degrees

keys:
  - {time: 0.0, pose: home}
  - time: 0.6  # crouched, with the arms back
    joints: {"*_hip_pitch": -54.6, "*_knee": 98.0, "*_ankle_pitch": -51.7, waist_pitch: -5.1, "*_shoulder_pitch": 21.8}
    planted: ["*_foot"]
  - time: 0.72
    joints: {"*_hip_pitch": -36.8, "*_knee": 36.4, "*_ankle_pitch": -39.5, waist_pitch: -23.5, "*_shoulder_pitch": -42.6}
  - time: 0.86  # stretched
    joints: {"*_hip_pitch": 17.0, "*_knee": 4.1, "*_ankle_pitch": 27.6, waist_pitch: -25.2, "*_shoulder_pitch": -132.4}
  - time: 0.98
    joints: {"*_hip_pitch": -9.8, "*_knee": 39.1, "*_ankle_pitch": 15.2, waist_pitch: 27.7, "*_shoulder_pitch": -155.3}
    planted: []
  - time: 1.16  # tucked
    joints: {"*_hip_pitch": -117.9, "*_knee": 134.1, "*_ankle_pitch": 1.0, waist_pitch: 32.4, "*_shoulder_pitch": -25.1}
    planted: []
  - time: 1.36
    joints: {"*_hip_pitch": -104.2, "*_knee": 132.9, waist_pitch: 36.6, "*_shoulder_pitch": -24.4}
    base: {z: 1.68}
    planted: []
  - time: 1.56  # reaching for the floor
    joints: {"*_hip_pitch": -57.2, "*_knee": 39.8, "*_ankle_pitch": -30.6, waist_pitch: 16.6}
    base: {pitch: -332}
  - time: 1.86
    joints: {"*_hip_pitch": -62.2, "*_knee": 75.8, "*_ankle_pitch": -39.8, waist_pitch: 2.9, "*_shoulder_pitch": -58.5}
    base: {z: 0.7}
    planted: ["*_foot"]
    balanced: true
  - time: 2.2
    joints: {"*_hip_pitch": -45.2, "*_knee": 72.0, "*_ankle_pitch": -32.1, waist_pitch: -0.9, "*_shoulder_pitch": -27.7}
    base: {x: -0.7, pitch: -352}
    planted: ["*_foot"]
    balanced: true

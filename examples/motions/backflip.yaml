# A standing back tuck. The figures are from `atlas refine`.
version: 1
rehearsed: true
angles: degrees

keys:
  - {time: 0.0, pose: home}
  - time: 0.5  # crouched, with the arms back
    joints: {"*_hip_pitch": -114.5, "*_knee": 127.7, "*_ankle_pitch": -13.4, waist_pitch: 6.1, "*_shoulder_pitch": 53.9}
    planted: ["*_foot"]
  - time: 0.64
    joints: {"*_hip_pitch": -32.9, "*_knee": 63.6, "*_ankle_pitch": -0.5, waist_pitch: 3.3, "*_shoulder_pitch": -18.3}
  - time: 0.78  # stretched
    joints: {"*_hip_pitch": 56.9, "*_knee": 30.8, "*_ankle_pitch": 16.1, waist_pitch: -15.7, "*_shoulder_pitch": -155.6}
  - time: 0.9
    joints: {"*_hip_pitch": -30.8, "*_knee": 52.3, "*_ankle_pitch": 7.4, waist_pitch: -1.7, "*_shoulder_pitch": -187.3}
    planted: []
  - time: 1.06  # tucked
    joints: {"*_hip_pitch": -100.9, "*_knee": 123.2, "*_ankle_pitch": 8.5, waist_pitch: 11.2, "*_shoulder_pitch": -39.5}
    planted: []
  - time: 1.3
    joints: {"*_hip_pitch": -89.9, "*_knee": 125.1, waist_pitch: 52.0, "*_shoulder_pitch": -82.9}
    planted: []
  - time: 1.44  # reaching for the floor
    joints: {"*_hip_pitch": -84.2, "*_knee": 78.2, "*_ankle_pitch": -60.7, waist_pitch: 49.3}
    base: {pitch: -310}
  - time: 1.7
    joints: {"*_hip_pitch": -73.5, "*_knee": 125.5, "*_ankle_pitch": -80.1, waist_pitch: 22.2, "*_shoulder_pitch": -25.0}
    planted: ["*_foot"]
    balanced: true
  - time: 2.0
    joints: {"*_hip_pitch": -92.9, "*_knee": 106.8, "*_ankle_pitch": -43.9, waist_pitch: -13.9, "*_shoulder_pitch": -55.2}
    base: {pitch: -345}
    planted: ["*_foot"]
    balanced: true

# For the robot on wheels. It crouches with its arms out, spins up on its wheels, and jumps.
# The wheels' figures are degrees a second, and all are from `atlas refine`.
version: 1
rehearsed: true
angles: degrees

keys:
  - {time: 0.0, pose: home}
  - time: 0.35
    joints: {"*_hip_pitch": -63.0, "*_knee": 86.2, waist_pitch: 15.2, left_shoulder_roll: 56.6, right_shoulder_roll: -49.4, left_wheel: -461.4, right_wheel: 186.3}
  - time: 0.7  # crouched
    joints: {"*_hip_pitch": -90.0, "*_knee": 105.6, waist_pitch: 3.4, left_shoulder_roll: 89.7, right_shoulder_roll: -64.9, left_wheel: -586.6, right_wheel: 719.9}
    planted: ["*_tyre"]
  - time: 0.82
    joints: {"*_hip_pitch": -60.0, "*_knee": 102.4, left_wheel: -84.5, right_wheel: 896.9}
  - time: 0.96  # stretched
    joints: {"*_hip_pitch": -15.7, "*_knee": 17.4, waist_pitch: -10.1, left_wheel: -645.3, right_wheel: 222.8}
  - time: 1.15  # with the arms in, it spins faster
    joints: {"*_hip_pitch": -15.6, "*_knee": 46.5, left_shoulder_roll: 4.4, right_shoulder_roll: 6.8}
    base: {z: 1.35, pitch: 0, roll: 0}
    planted: []
  - time: 1.38
    joints: {"*_hip_pitch": -16.4, "*_knee": 48.2, left_shoulder_roll: -7.5, right_shoulder_roll: -29.9, left_wheel: -545.8, right_wheel: 264.3}
    base: {yaw: 345, pitch: 0, roll: 0}
    planted: []
  - time: 1.8
    joints: {"*_hip_pitch": -30.0, "*_knee": 117.1, left_shoulder_roll: 51.3, right_shoulder_roll: -40.0, left_wheel: 80.4, right_wheel: 16.9}
    base: {pitch: 0, roll: 0}
    planted: ["*_tyre"]
    balanced: true

# For the robot on wheels. It crouches with its arms out, spins up on its wheels, and jumps.
# The wheels' figures are degrees a second, and all are from `atlas refine`.
version: 1
rehearsed: true
angles: degrees

keys:
  - {time: 0.0, pose: home}
  - time: 0.4
    joints: {"*_hip_pitch": -70.1, "*_knee": 88.7, waist_pitch: 9.7, left_shoulder_roll: 70.1, right_shoulder_roll: -64.9, left_wheel: -583.4, right_wheel: 513.3}
  - time: 0.75  # crouched
    joints: {"*_hip_pitch": -63.1, "*_knee": 102.1, waist_pitch: 17.6, left_shoulder_roll: 81.1, right_shoulder_roll: -91.2, left_wheel: -215.0, right_wheel: 461.8}
    planted: ["*_tyre"]
  - time: 0.87
    joints: {"*_hip_pitch": -57.7, "*_knee": 74.0, waist_pitch: 7.7, left_wheel: -573.1, right_wheel: 756.7}
  - time: 1.0  # stretched
    joints: {"*_hip_pitch": -1.3, "*_knee": 13.3, waist_pitch: -1.8, left_shoulder_roll: 88.3, right_shoulder_roll: -53.4, left_wheel: -502.1, right_wheel: 317.2}
  - time: 1.22  # with the arms in, it spins faster
    joints: {"*_hip_pitch": -15.1, "*_knee": 42.1, left_shoulder_roll: -2.1, right_shoulder_roll: 15.6}
    base: {y: 0, z: 1.3, pitch: 0, roll: 0}
    planted: []
  - time: 1.44  # about to land
    joints: {"*_hip_pitch": -9.0, "*_knee": 35.4, left_shoulder_roll: 47.2, right_shoulder_roll: -54.3, left_wheel: -491.0, right_wheel: 501.7}
    base: {yaw: 338, pitch: 0, roll: 0}
    planted: []
  - time: 1.56
    joints: {"*_hip_pitch": -27.6, "*_knee": 45.8, waist_pitch: 6.5, left_shoulder_roll: 64.4, right_shoulder_roll: -75.1, left_wheel: -298.4, right_wheel: 392.7}
    base: {pitch: 0, roll: 0}
  - time: 1.8  # braking the spin
    joints: {"*_hip_pitch": -46.9, "*_knee": 65.6, left_wheel: 222.6, right_wheel: -223.0}
    base: {pitch: 0, roll: 0}
    planted: ["*_tyre"]
  - time: 2.2
    joints: {"*_hip_pitch": -37.9, "*_knee": 58.0, left_shoulder_roll: 46.4, right_shoulder_roll: -42.5, left_wheel: 82.7, right_wheel: -151.4}
    base: {pitch: 0, roll: 0}
    planted: ["*_tyre"]
    balanced: true

# From the back onto the front, over the right side. `get_up` plays it until the robot lies face down.
# The figures are from `atlas refine`.
version: 1
rehearsed: true
angles: degrees

poses:
  straight: {"*_hip_pitch": 0, "*_knee": 5, "*_shoulder_pitch": 0, "*_elbow": -10, "*_finger_*": 0, left_shoulder_roll: 25, right_shoulder_roll: -3}

keys:
  - {time: 0.0, pose: straight, base: {pitch: -90}, touching: ["*"]}
  - {time: 0.4}
  - time: 1.2  # the left leg rises
    joints: {left_shoulder_pitch: -23.9, left_hip_pitch: -75.9, left_hip_roll: -0.1, left_knee: 29.2}
  - time: 1.9  # the left arm pushes, and the leg swings across
    joints: {left_shoulder_pitch: 99.6, left_hip_pitch: -102.4, left_hip_roll: -34.3, right_hip_pitch: 33.8, right_knee: 27.8, waist_yaw: 28.4, right_shoulder_pitch: -20.1}
    base: {roll: 80}
  - time: 2.6
    joints: {left_shoulder_pitch: 29.0, left_elbow: -97.5, left_hip_pitch: -14.1, left_hip_roll: -14.5, right_hip_pitch: 6.6, right_hip_roll: -51.5, right_knee: 1.4, waist_yaw: 30.9, 
        right_shoulder_pitch: 22.4, right_elbow: -16.4}
    base: {roll: 20, pitch: 90}
  - time: 3.6
    joints: {left_hip_pitch: -14.7, left_hip_roll: 2.1, right_hip_pitch: -2.9}
    base: {roll: 0, pitch: 90}

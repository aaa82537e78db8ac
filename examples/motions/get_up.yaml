# From lying face down: onto hands and knees, back onto the feet, and into a deep squat.
# The recipe's `lead_out` stands up from there. The figures are from `atlas refine`.
version: 1
rehearsed: true
angles: degrees

poses:
  prone: {"*_hip_pitch": -10, "*_knee": 15, "*_ankle_pitch": -30, "*_shoulder_pitch": 20, "*_elbow": -125,
          left_shoulder_roll: 17, right_shoulder_roll: -17, left_forearm_roll: -178, right_forearm_roll: 178,
          "*_wrist_pitch": 60, "*_finger_*": 0}

keys:
  - {time: 0.0, pose: prone, base: {pitch: 90}, touching: ["*"]}
  - {time: 0.2}
  - time: 1.1  # the arms push the chest up
    joints: {"*_shoulder_pitch": -47.4, "*_elbow": -76.4, "*_hip_pitch": -38.7, "*_knee": 54.8, "*_ankle_pitch": -58.3, waist_pitch: 26.6}
  - time: 2.0  # on hands and knees
    joints: {"*_shoulder_pitch": -69.1, "*_elbow": -40.2, "*_hip_pitch": -112.8, "*_knee": 120.6, "*_ankle_pitch": -75.8, waist_pitch: 10.5}
  - time: 2.7  # the heels are down
    joints: {"*_shoulder_pitch": -64.9, "*_elbow": -2, "*_hip_pitch": -125.5, "*_knee": 148.9, "*_ankle_pitch": -56.5, waist_pitch: 48.8}
    planted: ["*_foot"]
  - time: 3.4
    joints: {"*_shoulder_pitch": -31.6, "*_elbow": -32.4, "*_hip_pitch": -97.5, "*_knee": 144.3, "*_ankle_pitch": -37.4, waist_pitch: 62.9}
    planted: ["*_foot"]
    balanced: true
  - time: 3.8
    joints: {"*_hip_pitch": -114, "*_knee": 131.6, "*_ankle_pitch": -28.5, waist_pitch: -5.1}
    base: {pitch: 20}
    planted: ["*_foot"]
    balanced: true

# The Unitree G1 with 29 joints. Its model is not ours to ship: write a file that says
# `extends: unitree_g1` and names your copy, as examples/g1/robot.yaml does.
version: 1
name: g1
battery_capacity: 420

actuators:  # peak torque is in the model
  motor: {no_load_speed: 30}

joints:
  "*": {actuator: motor, kp: 75, kd: 2}
  "*_ankle_*": {actuator: motor, kp: 40, kd: 1}
  "*_wrist_*": {actuator: motor, kp: 10, kd: 0.5}

groups:
  legs: ["*_hip_*", "*_knee_*", "*_ankle_*"]
  waist: [waist_*]
  left_arm: [left_shoulder_*, left_elbow_*, left_wrist_*]
  right_arm: [right_shoulder_*, right_elbow_*, right_wrist_*]

poses:
  home:
    "*_hip_pitch_joint": -0.312
    "*_knee_joint": 0.669
    "*_ankle_pitch_joint": -0.363
    waist_pitch_joint: 0.073
    "*_shoulder_pitch_joint": 0.2
    left_shoulder_roll_joint: 0.2
    right_shoulder_roll_joint: -0.2
    "*_elbow_joint": 0.6
  parked:  # a deep squat, with the centre of mass over the middle of the feet
    "*_hip_pitch_joint": -2.1
    "*_knee_joint": 2.6
    "*_ankle_pitch_joint": -0.8
    "*_shoulder_pitch_joint": -0.6

imu: {frame: imu_in_pelvis}
feet: [left_ankle_roll_link, right_ankle_roll_link]

drivers:
  unitree:
    variants: [5]
    motors:
      - left_hip_pitch_joint
      - left_hip_roll_joint
      - left_hip_yaw_joint
      - left_knee_joint
      - left_ankle_pitch_joint
      - left_ankle_roll_joint
      - right_hip_pitch_joint
      - right_hip_roll_joint
      - right_hip_yaw_joint
      - right_knee_joint
      - right_ankle_pitch_joint
      - right_ankle_roll_joint
      - waist_yaw_joint
      - waist_roll_joint
      - waist_pitch_joint
      - left_shoulder_pitch_joint
      - left_shoulder_roll_joint
      - left_shoulder_yaw_joint
      - left_elbow_joint
      - left_wrist_roll_joint
      - left_wrist_pitch_joint
      - left_wrist_yaw_joint
      - right_shoulder_pitch_joint
      - right_shoulder_roll_joint
      - right_shoulder_yaw_joint
      - right_elbow_joint
      - right_wrist_roll_joint
      - right_wrist_pitch_joint
      - right_wrist_yaw_joint

# The Unitree G1 with 29 joints, whose mode_machine is 5. Its model is not ours to ship.
# `atlas robot init` writes a file that extends this one, for this variant or any other.
version: 1
name: g1
battery_capacity: 420
max_substeps: 4  # Unitree's own policy gives the light wrists a kd of 10

actuators:
  motor: {}  # a figure that is given here holds for every joint

# A URDF has no armatures, and an MJCF no speeds. Torques and speeds are those of Unitree's URDF,
# and armatures those of mjlab. Two 5020 motors drive each ankle, and the waist's roll and pitch.
model_defaults:
  "*": {peak_torque: 25, no_load_speed: 37, armature: 0.00361}  # 5020
  "*_hip_*": {peak_torque: 88, no_load_speed: 32, armature: 0.01018}  # 7520, geared 14.3
  "*_hip_roll_joint": {peak_torque: 139, no_load_speed: 20, armature: 0.0251}  # 7520, geared 22.5
  "*_knee_joint": {peak_torque: 139, no_load_speed: 20, armature: 0.0251}
  "*_ankle_*": {peak_torque: 35, no_load_speed: 30, armature: 0.00722}
  waist_*: {peak_torque: 35, no_load_speed: 30, armature: 0.00722}
  waist_yaw_joint: {peak_torque: 88, no_load_speed: 32, armature: 0.01018}
  "*_wrist_*": {peak_torque: 5, no_load_speed: 22, armature: 0.00425}  # 4010
  "*_wrist_roll_joint": {peak_torque: 25, no_load_speed: 37, armature: 0.00361}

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
    "*_hip_pitch_joint": -2.2
    "*_knee_joint": 2.8
    "*_ankle_pitch_joint": -0.8
    "*_shoulder_pitch_joint": -0.35
    "*_elbow_joint": 1.3  # so that the hands are just above the floor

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

# A Unitree G1 as MuJoCo Playground models it. Put that model beside this file, or name it
# in a file of your own that `extends` this one.
version: 1
name: g1
model: scene_mjx_feetonly_flat_terrain.xml
battery_capacity: 420

actuators:  # peak torque, armature and friction are in the model
  # The model's passive damping stands for the drives' kd, which the policy's contract gives.
  motor: {no_load_speed: 30, damping: 0}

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

imu: {frame: imu_in_pelvis}
feet: [left_ankle_roll_link, right_ankle_roll_link]

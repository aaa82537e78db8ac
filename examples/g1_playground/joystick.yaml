# The contract of MuJoCo Playground's G1 joystick policy, whose ONNX file describes nothing itself.
version: 1
graph: g1_policy.onnx
rate: 50

observations:
  - {term: linear_velocity}
  - {term: angular_velocity}
  - {term: gravity}
  - {term: velocity_command}
  - {term: joint_position}
  - {term: joint_velocity}
  - {term: last_action}
  - {term: gait_clock, period: 0.666667}

commands: {forward: [-1, 1], sideways: [-0.5, 0.5], turn: [-1, 1]}

joints:
  - {name: left_hip_pitch_joint, default: -0.312, scale: 0.5, kp: 75, kd: 2}
  - {name: left_hip_roll_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: left_hip_yaw_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: left_knee_joint, default: 0.669, scale: 0.5, kp: 75, kd: 2}
  - {name: left_ankle_pitch_joint, default: -0.363, scale: 0.5, kp: 20, kd: 1}
  - {name: left_ankle_roll_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}
  - {name: right_hip_pitch_joint, default: -0.312, scale: 0.5, kp: 75, kd: 2}
  - {name: right_hip_roll_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: right_hip_yaw_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: right_knee_joint, default: 0.669, scale: 0.5, kp: 75, kd: 2}
  - {name: right_ankle_pitch_joint, default: -0.363, scale: 0.5, kp: 20, kd: 1}
  - {name: right_ankle_roll_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}
  - {name: waist_yaw_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: waist_roll_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: waist_pitch_joint, default: 0.073, scale: 0.5, kp: 75, kd: 2}
  - {name: left_shoulder_pitch_joint, default: 0.2, scale: 0.5, kp: 75, kd: 2}
  - {name: left_shoulder_roll_joint, default: 0.2, scale: 0.5, kp: 75, kd: 2}
  - {name: left_shoulder_yaw_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: left_elbow_joint, default: 0.6, scale: 0.5, kp: 75, kd: 2}
  - {name: left_wrist_roll_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}
  - {name: left_wrist_pitch_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}
  - {name: left_wrist_yaw_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}
  - {name: right_shoulder_pitch_joint, default: 0.2, scale: 0.5, kp: 75, kd: 2}
  - {name: right_shoulder_roll_joint, default: -0.2, scale: 0.5, kp: 75, kd: 2}
  - {name: right_shoulder_yaw_joint, default: 0, scale: 0.5, kp: 75, kd: 2}
  - {name: right_elbow_joint, default: 0.6, scale: 0.5, kp: 75, kd: 2}
  - {name: right_wrist_roll_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}
  - {name: right_wrist_pitch_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}
  - {name: right_wrist_yaw_joint, default: 0, scale: 0.5, kp: 2, kd: 0.2}

# The contract of LimX's Isaac Lab policy for the TRON 1 on wheels: an encoder estimates the base's
# velocity from ten frames, and the policy takes that, the newest frame and the command.
version: 1
graph: policy.onnx
rate: 50

encoder:
  graph: encoder.onnx
  observations:
    - {term: angular_velocity, scale: 0.25, history: 10, frame: past}
    - {term: gravity, history: 10, frame: past}
    - term: joint_position
      joints: &legs [abad_L_Joint, abad_R_Joint, hip_L_Joint, hip_R_Joint, knee_L_Joint, knee_R_Joint]
      history: 10
      frame: past
    - {term: joint_velocity, scale: 0.05, history: 10, frame: past}
    - {term: last_action, history: 10, frame: past}

observations:
  - {term: encoded}
  - {term: angular_velocity, scale: 0.25}
  - {term: gravity}
  - {term: joint_position, joints: *legs}
  - {term: joint_velocity, scale: 0.05}
  - {term: last_action}
  - {term: velocity_command}

commands: {forward: [-0.7, 0.7], sideways: [-0.5, 0.5], turn: [-0.5, 0.5]}

joints:
  - {name: abad_L_Joint, default: 0, scale: 0.25, kp: 42, kd: 2.5}
  - {name: abad_R_Joint, default: 0, scale: 0.25, kp: 42, kd: 2.5}
  - {name: hip_L_Joint, default: 0, scale: 0.25, kp: 42, kd: 2.5}
  - {name: hip_R_Joint, default: 0, scale: 0.25, kp: 42, kd: 2.5}
  - {name: knee_L_Joint, default: 0, scale: 0.25, kp: 42, kd: 2.5}
  - {name: knee_R_Joint, default: 0, scale: 0.25, kp: 42, kd: 2.5}
  - {name: wheel_L_Joint, default: 0, scale: 0.8, kp: 0, kd: 0.8, target: velocity}
  - {name: wheel_R_Joint, default: 0, scale: 0.8, kp: 0, kd: 0.8, target: velocity}

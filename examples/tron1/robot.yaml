# LimX's TRON 1 on wheels (WF_TRON1A). Put its MJCF model beside this file; meshes are optional.
version: 1
name: tron1
configuration: wheeled
model: robot.xml

actuators:
  leg: {peak_torque: 80, no_load_speed: 15}
  wheel: {peak_torque: 40, no_load_speed: 40}

joints:
  "*": {actuator: leg, kp: 42, kd: 2.5}
  "wheel_*": {actuator: wheel, kp: 0, kd: 0.8}

groups: {legs: ["*"]}
poses: {home: {}}
imu: {frame: imu}
feet: [wheel_L_Link, wheel_R_Link]

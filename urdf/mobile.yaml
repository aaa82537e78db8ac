# What the biped and the wheeled configuration share.
extends: upper_body.yaml

joints:
  "*_hip_pitch": {actuator: large, kp: 400, kd: 20}
  "*_hip_roll": {actuator: large, kp: 400, kd: 20}
  "*_hip_yaw": {actuator: small, kp: 100, kd: 5}
  "*_knee": {actuator: large, kp: 400, kd: 20}
  "waist_*": {actuator: large, kp: 900, kd: 40}

groups:
  waist: [waist_*]

range_sensors:  # A lidar in the head sees all round. Those on the shins see what the body hides from it.
  head: {frame: head, elevation: [-1.1, 0.2]}
  left_shin: &on_the_shin
    {frame: left_shin, position: [0, 0.07, -0.1], azimuth: [-0.5, 3.6], elevation: [-1.1, 0.6], range: [0.1, 3], rays: 600}
  right_shin: {<<: *on_the_shin, frame: right_shin, position: [0, -0.07, -0.1], azimuth: [-3.6, 0.5]}

poses:
  home: {"*_hip_pitch": -0.25, "*_knee": 0.5}

version: 1
name: head
configuration: stand
model: head.urdf
floating: false
rate: 250
latency: 0.004
actuators:
  small: {peak_torque: 15, no_load_speed: 9, armature: 0.01, friction: 0.1, damping: 0.02, load_friction: 0.03}
joints:
  nod: {actuator: small, kp: 30, kd: 1.5}
groups: {neck: [nod]}
poses: {home: {nod: 0.1}}
imu: {frame: post}
cameras:
  eye: {frame: head, vertical_fov: 1.2, size: [48, 64]}
noise: {position: 0.001}

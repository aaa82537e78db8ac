# For the robot on wheels. It swings its pelvis, and with it both wheels, a quarter turn under a
# chest that stays, leans into the dash and out of it, and swings back. The lean is the
# acceleration over g, as balance asks.
version: 1
angles: degrees

poses:
  steered: {waist_yaw: -90, "*_hip_pitch": -24, "*_knee": 46}

keys:
  - {time: 0.0, pose: home}
  - {time: 0.04}
  - {time: 0.44, pose: steered, base: {x: 0, y: 0, yaw: 90, pitch: 2}}
  - {time: 0.59, base: {x: 0, y: 0.03, yaw: 90, pitch: 17}}
  - {time: 0.73, base: {x: 0, y: 0.13, yaw: 90, pitch: 20}}
  - {time: 0.88, base: {x: 0, y: 0.3, yaw: 90, pitch: 17}}
  - {time: 1.02, base: {x: 0, y: 0.51, yaw: 90, pitch: 8}}
  - {time: 1.17, base: {x: 0, y: 0.75, yaw: 90, pitch: -3}}
  - {time: 1.31, base: {x: 0, y: 0.97, yaw: 90, pitch: -11}}
  - {time: 1.46, base: {x: 0, y: 1.15, yaw: 90, pitch: -14}}
  - {time: 1.60, base: {x: 0, y: 1.27, yaw: 90, pitch: -13}}
  - {time: 1.77, base: {x: 0, y: 1.33, yaw: 90, pitch: -9}}
  - {time: 2.04, base: {x: 0, y: 1.37, yaw: 90, pitch: 0}}
  - {time: 2.90, pose: home, base: {x: 0, y: 1.37, yaw: 0, pitch: 0}}

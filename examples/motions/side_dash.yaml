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
  - {time: 0.60, base: {x: 0, y: 0.04, yaw: 90, pitch: 16}}
  - {time: 0.76, base: {x: 0, y: 0.15, yaw: 90, pitch: 19}}
  - {time: 0.92, base: {x: 0, y: 0.34, yaw: 90, pitch: 16}}
  - {time: 1.08, base: {x: 0, y: 0.59, yaw: 90, pitch: 7}}
  - {time: 1.24, base: {x: 0, y: 0.86, yaw: 90, pitch: -3}}
  - {time: 1.40, base: {x: 0, y: 1.11, yaw: 90, pitch: -11}}
  - {time: 1.56, base: {x: 0, y: 1.31, yaw: 90, pitch: -14}}
  - {time: 1.72, base: {x: 0, y: 1.44, yaw: 90, pitch: -13}}
  - {time: 1.90, base: {x: 0, y: 1.52, yaw: 90, pitch: -8}}
  - {time: 2.20, base: {x: 0, y: 1.56, yaw: 90, pitch: 0}}
  - {time: 2.90, pose: home, base: {x: 0, y: 1.56, yaw: 0, pitch: 0}}

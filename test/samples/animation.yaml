version: 1
angles: degrees
poses:
  bent: {"*_knee": 40, waist_pitch: 20}
keys:
  - {time: 0.0, pose: home}
  - {time: 1.0, pose: bent, balanced: true, joints: {neck_pitch: 15}}
  - {time: 2.0, pose: home}

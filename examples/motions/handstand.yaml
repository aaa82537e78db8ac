# A press to a handstand, and down again the same way. It is in balance all along, so it can be slow.
version: 1
angles: degrees

poses:
  crouched: &crouched
    {"*_hip_pitch": -135, "*_knee": 110, "*_ankle_pitch": -45, waist_pitch: 45, "*_shoulder_pitch": -105,
     left_shoulder_roll: 8, right_shoulder_roll: -8, "*_elbow": -20, left_forearm_roll: -178, right_forearm_roll: 178,
     "*_wrist_pitch": 80, "*_finger_*": 0, "*_finger_*_base": 11, neck_pitch: -30}
  piked: {<<: *crouched, "*_hip_pitch": -125, "*_knee": 10, "*_ankle_pitch": 35, waist_pitch: 50, "*_shoulder_pitch": -135, "*_wrist_pitch": 100}
  tucked: {<<: *crouched, "*_hip_pitch": -110, "*_knee": 110, "*_ankle_pitch": 20, waist_pitch: 25, "*_shoulder_pitch": -155, "*_wrist_pitch": 98}
  straight: {<<: *crouched, "*_hip_pitch": -5, "*_knee": 10, "*_ankle_pitch": 20, waist_pitch: 0, "*_shoulder_pitch": -176, "*_wrist_pitch": 92}

keys:
  - {time: 0.0, pose: home}
  - {time: 1.6, pose: crouched, base: {x: -0.05, pitch: 75}, planted: ["*_foot", "*_palm"]}
  - {time: 2.6, pose: piked, base: {y: 0, roll: 0, pitch: 125, yaw: 0}, planted: ["*_palm"], touching: ["*_foot"], balanced: true}
  - {time: 3.5, pose: tucked, base: {y: 0, roll: 0, pitch: 150, yaw: 0}, touching: []}
  - {time: 4.7, pose: straight, base: {y: 0, roll: 0, pitch: 180, yaw: 0}}
  - {time: 7.3, base: {y: 0, roll: 0, pitch: 180, yaw: 0}}
  - {time: 8.5, pose: tucked, base: {y: 0, roll: 0, pitch: 150, yaw: 0}}
  - {time: 9.4, pose: piked, base: {y: 0, roll: 0, pitch: 115, yaw: 0}, touching: ["*_foot"]}
  - {time: 10.4, pose: crouched, base: {y: 0, roll: 0, pitch: 75, yaw: 0}, planted: ["*_foot", "*_palm"], touching: [], balanced: false}
  - {time: 12.0, pose: home, planted: ["*_foot"]}

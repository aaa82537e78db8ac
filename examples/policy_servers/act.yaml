# A LeRobot policy for one arm, in degrees and with a gripper from 0 to 100, on the built-in body.
version: 1
server: ws://127.0.0.1:8000
rate: 30
prompts: [pick up the cube] # ACT reads no prompt, so Atlas refuses every other
image_size: [96, 128]
cameras:
  observation.images.front: left
state:
  observation.state: &columns
    shoulder_pan.pos: {name: left_shoulder_yaw, unit: deg}
    shoulder_lift.pos: {name: left_shoulder_pitch, unit: deg, scale: -1}
    elbow_flex.pos: {name: left_elbow, unit: deg}
    wrist_flex.pos: {name: left_wrist_pitch, unit: deg}
    wrist_roll.pos: {name: left_forearm_roll, unit: deg, offset: -1.57}
    gripper.pos:
      ends: [0, 100]
      joints: {left_finger_a_base: [-1.95, -1.05], left_finger_b_base: [-1.95, -1.05]}
action:
  action: *columns

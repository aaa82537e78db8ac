# The recipe of `atlas train knee_lift`. See docs/reference/loads.md.
version: 1
task: carrying
name: knee_lift
description: Lift the crate ahead on to the thighs, and stand up with it
load: knee_lift
keyframes: knee_lift_keys.yaml
phases: {reach: 0.8, grasp: 3.3, lift: 3.8, stand: 9.4}
symmetric: true
steps: 30000000

holds:
  - points: {left_forearm: [0, 0, -0.3], right_forearm: [0, 0, -0.3]}
    squeeze: [[2.8, 0], [3.3, 300], [3.7, 440], [6.6, 440], [6.9, 240], [7.6, 240], [7.9, 380]]
    weight: [[3.3, 0], [3.8, 1], [6.6, 1], [6.9, 0.1], [7.6, 0.1], [7.9, 1]]
  - points: {left_thigh: [0, 0, -0.3], right_thigh: [0, 0, -0.3]}
    weight: [[6.6, 0], [6.9, 0.9], [7.6, 0.9], [7.9, 0]]
touches:
  left_arm: {shapes: [left_forearm_pad_rod, left_palm_pad]}
  right_arm: {shapes: [right_forearm_pad_rod, right_palm_pad]}
  thighs: {shapes: [left_thigh_rod, right_thigh_rod], during: [6.8, 7.7], weight: 2}
solid: [chest_pad, pelvis, left_upper_arm_rod, right_upper_arm_rod]

# Wrists are stiff, since training takes them to be locked. The upper arms turn softly, so that
# the squeeze is shared along the arm in the same way whatever the width.
kp: {"*_forearm_roll": 300, "*_wrist_*": 900, "*_shoulder_yaw": 70}
kd: {"*_forearm_roll": 7, "*_wrist_*": 12, "*_shoulder_yaw": 12}

behavior:
  way_out:
    aborts:
      - reason: "its arms are empty: the load was missed or lost"
        below: {left_shoulder_roll: -0.15}
        above: {right_shoulder_roll: 0.15}
        skips_rewind: true

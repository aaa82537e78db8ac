# The recipe of `atlas train box_hug`. See docs/reference/loads.md.
version: 1
task: carrying
name: box_hug
description: Hug the box on the table ahead, and carry it where cmd_vel steers
load: box_hug
keyframes: box_hug_keys.yaml
phases: {reach: 1.2, grasp: 3.2, lift: 3.7, stand: 5.6}
symmetric: true
steps: 58000000

holds:
  - points: {left_forearm: [0, 0, -0.13], right_forearm: [0, 0, -0.13]}
    squeeze: [[2.6, 0], [3.2, 200], [3.7, 260]]
    weight: [[3.2, 0], [3.7, 1]]
touches:
  left_forearm: {shapes: [left_forearm_pad_rod]}
  right_forearm: {shapes: [right_forearm_pad_rod]}
  upper_arms: {shapes: [left_upper_arm_rod, right_upper_arm_rod]}
  chest: {shapes: [chest_pad], during: [4.2, 6.8]}
solid: [pelvis, left_palm_pad, right_palm_pad, head]

# Wrists are stiff, since training takes them to be locked. The upper arms turn softly, so that
# the squeeze is shared along the arm in the same way whatever the width.
kp: {"*_forearm_roll": 300, "*_wrist_*": 900, "*_shoulder_yaw": 70}
kd: {"*_forearm_roll": 7, "*_wrist_*": 12, "*_shoulder_yaw": 12}
commands:
  forward: [-0.5, 0.7]
  sideways: [-0.25, 0.25]
  turn: [-0.8, 0.8]
  acceleration: [1.2, 1.2, 2.4]
stages:
  close: {after: 50000000, rewards: {touch: -4.0, crowding: -20.0}}  # once it seldom drops the box
  snug: {after: 54400000, rewards: {touch: -7.0}, touches: {upper_arms: 3.0}}

behavior:
  way_out:
    aborts:
      - reason: "its arms are empty: the load was missed or lost"
        below: {left_shoulder_roll: -0.13}
        above: {right_shoulder_roll: 0.13}
        skips_rewind: true

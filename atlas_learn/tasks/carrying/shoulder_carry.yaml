# The recipe of `atlas train shoulder_carry`. See docs/reference/loads.md.
version: 1
task: carrying
name: shoulder_carry
description: Take the beam on the rack on to the shoulder, and carry it where cmd_vel steers
load: shoulder_carry
keyframes: shoulder_carry_keys.yaml
phases: {reach: 0.3, grasp: 3.8, lift: 4.2, stand: 8.8}
steps: 30000000

holds:
  - points: {torso: [0, -0.21, 0.49]}
    weight: [[3.8, 0], [4.2, 1]]
touches:
  shoulder: {shapes: [right_shoulder, chest_pad]}
  arm: {shapes: [right_forearm_pad_rod, right_palm_pad], during: [5.8, 10], weight: 0.5}
solid: [head, left_shoulder, right_upper_arm_rod]

commands:
  forward: [-0.5, 0.7]
  sideways: [-0.25, 0.25]
  turn: [-0.8, 0.8]
  acceleration: [1.2, 1.2, 2.4]

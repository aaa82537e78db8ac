# The recipe of `atlas train fridge`. See docs/reference/loads.md.
version: 1
task: carrying
name: fridge
description: Lift the fridge behind the robot, and carry it where cmd_vel steers
load: fridge
keyframes: fridge_keys.yaml
phases: {reach: 1.8, grasp: 4.2, lift: 5.8, stand: 8.9}
symmetric: true
steps: 58000000

holds:
  # The squeeze follows the weight, so on the way down it lets the fridge settle flat. At a
  # friction of 0.8, 260 N bear 42 kg, and the lift has more for its jolts.
  - points: {left_forearm: [0, 0, -0.31], right_forearm: [0, 0, -0.31]}
    squeeze: [[3.7, 0], [4.2, 170], [5.0, 260], [5.8, 340], [8.9, 340], [10.0, 290]]
    pull: [[4.2, 0], [4.6, 0.3], [5.0, 0.3], [5.8, 0.1], [6.2, 0]]
    weight: [[4.2, 0], [5.0, 0.2], [5.8, 0.7], [6.2, 1]]
touches:
  left_arm: {shapes: [left_forearm_pad_rod, left_palm_pad]}
  right_arm: {shapes: [right_forearm_pad_rod, right_palm_pad]}
  forearms: {shapes: [left_forearm_pad_rod, right_forearm_pad_rod], weight: 0.3}
  body: {shapes: [chest_pad, pelvis], during: [8.9, 10], weight: 0.6}  # a low one meets the pelvis
solid: [left_upper_arm_rod, right_upper_arm_rod, head]

# Wrists are stiff, since training takes them to be locked. The upper arms turn softly, so that
# the squeeze is shared along the arm in the same way whatever the width.
kp: {"*_forearm_roll": 300, "*_wrist_*": 900, "*_shoulder_yaw": 70}
kd: {"*_forearm_roll": 7, "*_wrist_*": 12, "*_shoulder_yaw": 12}
commands:
  forward: [-0.5, 0.7]
  sideways: [-0.25, 0.25]
  turn: [-0.8, 0.8]
  acceleration: [1.2, 1.2, 2.4]
rewards: {heat: -0.08}  # of the legs: on a long carry, the knees are the first to get too hot
stages:  # against putting a deep fridge on the heels, and letting a narrow one swing
  careful: {after: 50000000, rewards: {crowding: -45.0, load_tilt: 3.0, upper_heat: -0.05}}
randomisation: {floor_friction: [0.5, 1.2], torque_scale: [0.8, 1.0], gain_scale: [0.8, 1.12]}

behavior:
  load: {pickup: {span: 1.3}}  # m across, which the arms sweep as the torso turns
  way_out:
    aborts:
      - reason: "its arms are empty: the load was missed or lost"
        below: {left_shoulder_roll: -0.17}
        above: {right_shoulder_roll: 0.17}
        skips_rewind: true
      # The keyframes keep the ankles at -1.22. A load that will not tip draws the robot to itself.
      - reason: the load is too heavy to move
        below: {left_ankle_pitch: -1.3, right_ankle_pitch: -1.3}
        during: [4.2, 6.6]
      # Each of these is further from the keyframes than its drive's peak torque would allow.
      - reason: the load is too heavy for the waist, or is badly gripped
        below: {waist_pitch: 0.7}
        during: [5.8, 6.5]
      - reason: the load is too heavy for the knees
        above: {left_knee: 1.9, right_knee: 1.9}
        during: [5.8, 7.7]

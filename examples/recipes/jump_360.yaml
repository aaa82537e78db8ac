version: 1
name: jump_360
description: Jump with a full turn to the left, and spin on for a third more
robot: wheeled
reference: ../motions/jump_360.yaml
steps: 3e6
leeway: 1.4
randomisation: {floor_friction: [0.55, 1.2], damping_scale: [0.5, 2.5]}
behavior:
  successor: drive
  entry: {heat_margin: 40}
  envelope: {phases: [{during: [0.54, 3.0], tilt: [0, 1]}]}  # in place of those worked out
judge:
  turn_to_landing: {links: [pelvis, torso], min: 330, max: 390}
  turn_in_flight: {links: [pelvis, torso], min: 180}
  time_on_others: {links: [left_tyre, right_tyre], max: 0}

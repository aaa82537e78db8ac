version: 1
name: backflip
description: Turn a backward somersault
reference: ../motions/backflip.yaml
learned: [legs, waist, "*_shoulder_pitch"]
symmetric: true
steps: 6e6
leeway: 1.7
randomisation: {floor_friction: [0.55, 1.2]}
behavior: {successor: walk, entry: {heat_margin: 40}}
judge:
  flip: {min: 330, max: 390}
  flip_in_flight: {min: 270}  # it leaves the floor leaning back, and lands leaning forward
  time_on_others: {links: [left_foot, right_foot], max: 0}
  time_to_stand: {links: [left_foot, right_foot], max: 4}

version: 1
name: handstand
description: Stand on the hands for 3 s
reference: ../motions/handstand.yaml
learned: [legs, waist, "*_shoulder_*", "*_elbow", "*_wrist_*"]
symmetric: true
steps: 5e6
push: 0.3
randomisation: {floor_friction: [0.55, 1.2]}
behavior: {successor: walk, entry: {heat_margin: 40}}
judge:
  time_inverted_on: {links: [left_palm, right_palm], min: 3}
  time_on_others: {links: [left_foot, right_foot, left_palm, right_palm], max: 0}
  time_to_stand: {links: [left_foot, right_foot], max: 15}

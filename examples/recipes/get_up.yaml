version: 1
name: get_up
description: Get up from the floor, face up or face down
reference: ../motions/get_up.yaml
righting: ../motions/roll_over.yaml
lead_in: 0
lead_out: 1.6
learned: [legs, waist, "*_shoulder_pitch", "*_elbow"]
steps: 2.5e6
push: 0.3
behavior: {successor: walk}
judge:
  time_to_stand: {links: [left_foot, right_foot], max: 10}

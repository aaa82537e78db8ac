# For a Unitree G1 with Dex3 hands, in joint space.
version: 1
scene: kitchen.xml
prompts:
  - put the mug on the tray
  - move the red mug onto the blue tray
scatter:
  mug: {x: 0.03, y: 0.03, yaw_degrees: 20}
success:
  mug: {on: tray, upright: true, at_rest: true, let_go: true}
joints: [right_shoulder_*, right_elbow_*, right_wrist_*, right_hand_*]
demonstrator: demonstrator.py:mug_to_tray

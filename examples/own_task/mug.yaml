version: 1
scene: kitchen.xml
prompts:
  - put the mug on the tray
  - move the red mug onto the blue tray
scatter:
  mug: {x: 0.05, y: 0.05, yaw_degrees: 20}
success:
  mug: {on: tray, upright: true, at_rest: true, let_go: true}
demonstrator: demonstrator.py:mug_to_tray

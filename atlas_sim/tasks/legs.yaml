# Moves a folded robot leg of 1.2 kg from the cart to the shelf.
version: 1
scene: workshop
prompts:
  - move the robot leg from the cart to the shelf
  - put the leg on the shelf
  - take the folded leg off the cart and shelve it
  - unload the cart onto the shelf
rewordings:
  - store that yellow leg on the rack
  - please shelve the leg that is lying on the cart
scatter:
  leg: {x: 0.1, y: 0.1, yaw_degrees: 30}
success:
  leg: {in: shelf_top, at_rest: true, let_go: true}
others: [plates, parts]
disturbances:
  knock: {force: 150}
glance: {neck_yaw: -1.0, neck_pitch: 0.55}
demonstrator: workshop.py:legs
configurations: [test_stand, biped]

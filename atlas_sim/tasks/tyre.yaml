# Lifts the standing tyre onto the cart, on one hand.
version: 1
scene: tyre
prompts:
  - move the tyre onto the cart
  - put the tire on the cart
  - lift the tyre off the table and load it
  - carry the wheel over to the cart
rewordings:
  - that heavy tyre belongs on the trolley
  - please shift the black tire to the green cart
scatter:
  tyre: {x: 0.1, y: 0.1, yaw_degrees: 30}
success:
  tyre: {in: cart_top, at_rest: true, let_go: true}
glance: {neck_yaw: -1.0, neck_pitch: 0.6}
demonstrator: tyre.py:tyre
configurations: [test_stand]

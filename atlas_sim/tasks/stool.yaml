# Turns the stool over, and stands it on its seat.
version: 1
scene: stool
prompts:
  - turn the stool over
  - flip the stool upside down
  - put the stool on its seat
  - pick up the stool and invert it
rewordings:
  - stand that stool on its head
  - the stool should be the other way up
scatter:
  stool: {x: 0.1, y: 0.1, yaw_degrees: 30}
success:
  stool: {in: table_top, upside_down: true, at_rest: true, let_go: true}
after:
  turned:
    stool: {upside_down: true}
glance: {neck_yaw: 0.05, neck_pitch: 0.55}
demonstrator: stool.py:stool
configurations: [test_stand]

# Steps into a wide stance, crouches, takes the part from the floor and puts it on the shelf.
version: 1
scene: floor_part
prompts:
  - pick the part up from the floor and put it on the shelf
  - move the orange part from the floor to the shelf
rewordings:
  - take that part off the ground and set it on the rack
scatter:
  part: {x: 0.05, y: 0.08, yaw_degrees: 30}
success:
  part: {on: shelf, at_rest: true, let_go: true}
before:
  stepped:
    left_foot: {in: left_stance}
    right_foot: {in: right_stance}
glance: {neck_yaw: -0.8, neck_pitch: 0.55}
walks: false
demonstrator: floor_pick.py:floor_pick
configurations: [biped]

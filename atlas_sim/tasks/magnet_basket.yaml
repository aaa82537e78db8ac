version: 1
scene: sorting
prompts: [put the magnet in the basket, move the red magnet to the black basket]
rewordings: [that magnet belongs in the black basket]
scatter:
  magnet: {x: 0.04, y: 0.04, yaw_degrees: 30}
success:
  magnet: {in: basket_inside, at_rest: true, let_go: true}
others: [sponge_tray, sponge_mat, sponge_basket, battery_tray, battery_mat, battery_basket]
disturbances:
  knock: {force: 150}
glance: {neck_yaw: 0.1, neck_pitch: 0.55}
demonstrator: sorting.py:sort
arguments: {thing: magnet, place: basket}
configurations: [test_stand]

version: 1
scene: sorting
prompts: [put the battery in the basket, move the blue battery to the black basket]
rewordings: [that battery belongs in the black basket]
scatter:
  battery: {x: 0.04, y: 0.04, yaw_degrees: 30}
success:
  battery: {in: basket_inside, at_rest: true, let_go: true}
others: [magnet_tray, magnet_mat, magnet_basket, sponge_tray, sponge_mat, sponge_basket]
disturbances:
  knock: {force: 150}
glance: {neck_yaw: 0.1, neck_pitch: 0.55}
demonstrator: sorting.py:sort
arguments: {thing: battery, place: basket}
configurations: [test_stand]

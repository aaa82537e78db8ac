version: 1
scene: sorting
prompts: [put the sponge on the mat, move the green sponge to the purple mat]
rewordings: [that sponge belongs on the purple mat]
scatter:
  sponge: {x: 0.04, y: 0.04, yaw_degrees: 30}
success:
  sponge: {in: mat_top, at_rest: true, let_go: true}
others: [magnet_tray, magnet_mat, magnet_basket, battery_tray, battery_mat, battery_basket]
disturbances:
  knock: {force: 150}
glance: {neck_yaw: 0.1, neck_pitch: 0.55}
demonstrator: sorting.py:sort
arguments: {thing: sponge, place: mat}
configurations: [test_stand]

version: 1
scene: sorting
prompts: [put the sponge in the tray, move the green sponge to the white tray]
rewordings: [that sponge belongs in the white tray]
scatter:
  sponge: {x: 0.04, y: 0.04, yaw_degrees: 30}
success:
  sponge: {in: tray_inside, at_rest: true, let_go: true}
others: [magnet_tray, magnet_mat, magnet_basket, battery_tray, battery_mat, battery_basket]
disturbances:
  knock: {force: 150}
glance: {neck_yaw: 0.1, neck_pitch: 0.55}
demonstrator: sorting.py:sort
arguments: {thing: sponge, place: tray}
configurations: [test_stand]

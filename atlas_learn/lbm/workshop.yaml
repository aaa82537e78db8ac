# An LBM for the built-in tasks, from nothing: `atlas train lbm --recipe shipped`.
version: 1
size: mini
defaults: {cameras: [left], appearance: random, outcomes: 0.5, disturbed: 0.15}
datasets:
  bench:
    tasks: [legs, parts, plates, legs+parts+plates, plates, parts, legs, plates+parts+legs]
    episodes: 240
    elsewhere: [stool, tyre, sorting, flat]
    seed: 1
  recoveries: {tasks: [parts], episodes: 30, disturbed: 1, seed: 2}
  heavy:
    tasks: [stool, tyre]
    episodes: 120
    elsewhere: [workshop, stool, tyre, sorting, flat]
    seed: 3
  sorting:
    tasks:
      - magnet_tray
      - sponge_mat
      - battery_basket
      - magnet_basket
      - sponge_tray
      - battery_mat
      - sponge_basket
      - battery_mat+magnet_tray
      - magnet_basket+sponge_tray
      - sponge_mat+battery_basket
    held_out: [magnet_mat, battery_tray]
    episodes: 180
    elsewhere: [workshop, stool, tyre]
    seed: 4
  aisle:
    robot: biped
    tasks: [plates, legs, parts, plates, legs, parts, legs+parts+plates]
    episodes: 210
    elsewhere: [flat]
    seed: 5
  floor:
    robot: biped
    tasks: [floor_pick]
    episodes: 80
    elsewhere: [workshop]
    seed: 6
stages:
  all:
    data: {bench: 2.6, recoveries: 0.4, heavy: 1.3, sorting: 1.7, aisle: 3.5, floor: 1.5}
    steps: 10600
    batch: 512

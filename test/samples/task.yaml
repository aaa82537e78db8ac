version: 1
scene: workshop
prompts: [put the plate in the truck]
rewordings: [bin the plate]
scatter:
  plate: {x: 0.02, y: 0.03, yaw_degrees: 10}
  lid: {joint: [1.5, 1.7]}
success:
  plate: {in: truck_inside, on: truck, near: truck, within: 0.3, at_rest: true, let_go: true}
  leg: {upright: true, upside_down: false, max_tilt_degrees: 5}
before:
  shut: {lid: {joint_below: 0.1}}
after:
  pulled: {low_bin: {joint_above: 0.1}}
others: [parts]
disturbances:
  knock: {force: 100}
  slam: {body: lid, force: -2, until: 0.6}
demonstrator: script.py:plate
joints: [left_*]
configurations: [test_stand]

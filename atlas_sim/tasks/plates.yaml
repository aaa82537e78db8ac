# Pulls out the low bin, and puts the face plate in it.
version: 1
scene: workshop
prompts:
  - pull out the low bin and put the face plate in it
  - put the face plate in the bin under the bench
  - stow the plate in the red bin
  - clear the face plate off the bench
rewordings:
  - the cyan plate goes into the drawer
  - tidy the face plate away in the lower bin
scatter:
  plate: {x: 0.1, y: 0.1, yaw_degrees: 30}
success:
  plate: {in: low_bin_inside, at_rest: true, let_go: true}
before:
  pulled:
    low_bin: {joint_above: 0.12}
others: [legs, parts]
disturbances:
  knock: {force: 150}
glance: {neck_yaw: 0.05, neck_pitch: 0.45}
demonstrator: workshop.py:plates
configurations: [test_stand, biped]

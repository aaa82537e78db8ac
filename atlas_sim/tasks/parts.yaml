# Moves the part from the blue bin into the tilt truck.
version: 1
scene: workshop
prompts:
  - move the part from the blue bin into the tilt truck
  - throw the part in the truck
  - empty the blue bin into the truck
  - take the orange part and drop it in the tilt truck
rewordings:
  - toss what is in the blue bin into the truck
  - that orange part belongs in the truck
scatter:
  part: {x: 0.1, y: 0.1, yaw_degrees: 30}
success:
  part: {in: truck_inside, at_rest: true, let_go: true}
others: [legs, plates]
disturbances:
  knock: {force: 150}
  lid: {body: lid, force: -2, until: 0.6}
glance: {neck_yaw: 0.35, neck_pitch: 0.5} # at the bin, since the shoulder hides the truck
demonstrator: workshop.py:parts
configurations: [test_stand, biped]

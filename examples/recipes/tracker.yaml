# A general tracker for the biped. Copy this file beside a folder `clips` of motions.
version: 1
name: tracker
library: [clips/*]
speeds: [0.8, 1.0, 1.1]
steps: 150e6
leeway: 1.3  # a person's motion is not quite feasible for the robot
push: 0.35
rewards: {limbs: 3.0}

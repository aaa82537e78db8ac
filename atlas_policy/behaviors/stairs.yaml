version: 1
name: stairs
description: Walk where cmd_vel steers, up and down the stairs that the map shows
robot: atlas
policy: stairs.onnx
sources: {legs: policy}
entry: {configurations: [biped]}
balances: true
max_step: 0.19

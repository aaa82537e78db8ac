version: 1
name: walk
description: Walk where cmd_vel steers, at the height of cmd_height
robot: atlas
policy: walk.onnx
sources: {legs: policy}
entry: {configurations: [biped]}
balances: true

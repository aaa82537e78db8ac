version: 1
name: walk
description: Walk where cmd_vel steers, at the height of cmd_height
robot: g1
policy: walk.onnx
balances: true

version: 1
name: drive
description: Balance on wheels, and drive where cmd_vel steers, at the height of cmd_height
robot: atlas
policy: drive.onnx
entry: {configurations: [wheeled], max_speed: 3.2}
balances: true

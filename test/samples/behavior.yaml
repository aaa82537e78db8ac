version: 1
name: nod
description: Nod for two seconds
robot: head
policy: policy.onnx
sources: {neck: policy}
entry: {configurations: [stand], max_speed: 0.3, max_tilt: 0.2}
envelope: {max_jump: 0.8}
duration: 2
on_stop: settle
on_fault: damp

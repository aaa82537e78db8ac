version: 1
graph: graph.onnx
rate: 50
observations:
  - {term: joint_position}
  - {term: last_action}
joints:
  - {name: nod, default: 0.1, scale: 0.5, kp: 25, kd: 1}

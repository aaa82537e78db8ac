# Three poses and back to the start: atlas run examples/missions/round.yaml --lockstep
version: 1
timeout: 60
steps:
  - start: walk
  - go_to: {x: 1.5, y: 0, yaw_degrees: 90, frame: start}
  - wait: 1
  - go_to: {x: 1.2, y: 0.5, yaw_degrees: 135, frame: start}
  - go_to: {x: 0, y: 0, yaw: 0, frame: start}
  - stop
on_failure:
  - do: park

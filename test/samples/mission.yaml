version: 1
timeout: 45
steps:
  - start: walk
  - go_to: {x: 1.5, y: 0.5, yaw_degrees: 90, frame: start}
    timeout: 30
  - prompt: put the leg on the shelf
  - wait: 1
  - stop
on_failure:
  - do: park

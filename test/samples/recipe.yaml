version: 1
name: bend
description: Bend and rise
reference: animation.yaml
steps: 2e6
behavior: {successor: walk}

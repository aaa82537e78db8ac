version: 1
name: bow
description: Take a bow
reference: ../motions/bow.yaml
steps: 2e6
behavior: {successor: walk}

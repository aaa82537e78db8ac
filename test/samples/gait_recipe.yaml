version: 1
extends: walk
name: creep
commands: {forward: [-0.4, 0.6]}
rewards:
  hard_landing: -2.0
  mean_velocity: {weight: 3.0, parameters: {width: 0.15}}
events: {punch: null}
terrain: {share: 0}
stages:
  rough: {after: 90000000, terrain: {share: 0.3}}

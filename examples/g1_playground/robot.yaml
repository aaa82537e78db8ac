# A Unitree G1 as MuJoCo Playground models it. Put that model beside this file, or name it
# in a file of your own that `extends` this one.
extends: unitree_g1
model: scene_mjx_feetonly_flat_terrain.xml

actuators:  # peak torque, armature and friction are in the model
  # The model's passive damping stands for the drives' kd, which the policy's contract gives.
  motor: {damping: 0}

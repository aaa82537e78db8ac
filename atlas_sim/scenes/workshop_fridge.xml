<!-- The workshop's aisle ahead of the robot, and the fridge behind it. -->
<mujoco model="workshop_fridge">
  <include file="workshop_aisle.xml"/>
  <option cone="elliptic"/>
  <worldbody>
    <frame pos="-1.5 0 0"><include file="parts/fridge.xml"/></frame>
  </worldbody>
</mujoco>

<!-- The fridge, a short walk away. -->
<mujoco model="fridge">
  <include file="parts/defaults.xml"/>
  <option cone="elliptic"/>
  <worldbody>
    <frame pos="1 0.8 0" xyaxes="0 -1 0 1 0 0"><include file="parts/fridge.xml"/></frame>
  </worldbody>
</mujoco>

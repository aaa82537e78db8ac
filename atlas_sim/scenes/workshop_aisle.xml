<!-- The workshop as an aisle. A station's site NAME_stance is where a robot stands to work at it. -->
<mujoco model="workshop_aisle">
  <include file="parts/defaults.xml"/>
  <worldbody>
    <frame pos="0.5 -1 0"><include file="parts/shelf.xml"/></frame>
    <frame pos="0.5 -0.45 0"><include file="parts/cart.xml"/></frame>
    <frame pos="0.5 0 0"><include file="parts/bench.xml"/></frame>
    <frame pos="0.7 0.04 -0.17"><include file="parts/low_bin.xml"/></frame>
    <frame pos="0.5 0.45 0"><include file="parts/blue_bin.xml"/></frame>
    <frame pos="0.5 1 0"><include file="parts/truck.xml"/></frame>
  </worldbody>
</mujoco>

<!-- The workshop round a robot on a stand, from its right to its left. -->
<mujoco model="workshop_bench">
  <include file="parts/defaults.xml"/>
  <worldbody>
    <include file="parts/shelf.xml"/>
    <include file="parts/cart.xml"/>
    <include file="parts/bench.xml"/>
    <include file="parts/low_bin.xml"/>
    <include file="parts/blue_bin.xml"/>
    <include file="parts/truck.xml"/>
  </worldbody>
</mujoco>

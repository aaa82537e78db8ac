<!-- A square cloth of 39 cm and 100 g on a table. It is woven: it bends freely, shears easily, and hardly stretches. -->
<mujoco model="tablecloth">
  <include file="parts/defaults.xml"/>
  <!-- NoSlip is slow with this many constraints, and stiff elliptic cones hold a pinch as well. -->
  <option noslip_iterations="0" cone="elliptic" impratio="10"/>
  <worldbody>
    <include file="parts/table.xml"/>
    <flexcomp name="cloth" type="grid" dim="2" count="7 7 1" spacing="0.065 0.065 0.065" pos="0.45 0 1.123"
              radius="0.003" mass="0.1" rgba="0.75 0.13 0.15 1">
      <elasticity young="2e5" shear="2e3" thickness="0.001" elastic2d="stretch" damping="0.01"/>
      <contact friction="0.4" solref="0.004 1" solimp="0.99 0.999 0.001" solmix="100"/>
    </flexcomp>
  </worldbody>
</mujoco>

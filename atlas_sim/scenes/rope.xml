<!-- A rope of 1.2 m and 120 g on a table, with one end tied to a post. It bends freely. -->
<mujoco model="rope">
  <include file="parts/defaults.xml"/>
  <!-- NoSlip is slow with this many constraints, and stiff elliptic cones hold a pinch as well. -->
  <option noslip_iterations="0" cone="elliptic" impratio="10"/>
  <worldbody>
    <include file="parts/table.xml"/>
    <body name="post" pos="0.47 -0.4 1.12" euler="0 0 0.12">
      <geom type="cylinder" pos="0 -0.025 0.04" size="0.015 0.04" rgba="0.25 0.27 0.3 1"/>
      <flexcomp name="rope" type="grid" dim="1" count="49 1 1" spacing="0.025 1 1" pos="0 0.6 0.009"
                euler="0 0 1.5707963" radius="0.009" mass="0.12" rgba="0.1 0.3 0.85 1">
        <pin id="0"/>
        <edge equality="true" solref="0.004 1" solimp="0.99 0.999 0.001"/>
        <contact friction="0.4" solref="0.004 1" solimp="0.99 0.999 0.001" solmix="100"/>
      </flexcomp>
    </body>
  </worldbody>
</mujoco>

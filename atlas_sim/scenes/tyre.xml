<!-- A tyre of 9.9 kg that stands on a table ahead, and a cart to the right. -->
<mujoco model="tyre">
  <include file="parts/defaults.xml"/>
  <worldbody>
    <body name="table" pos="0.52 -0.22 0.92">
      <geom pos="0 0 -0.01" size="0.28 0.32 0.01" rgba="0.72 0.58 0.4 1"/>
      <geom class="drawn" pos="-0.22 -0.3 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="-0.22 0.3 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="0.24 -0.3 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="0.24 0.3 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
    </body>
    <body name="cart" pos="-0.06 -0.84 0.92">
      <geom pos="0 0 -0.01" size="0.28 0.26 0.01" rgba="0.2 0.5 0.3 1"/>
      <geom class="drawn" pos="-0.22 -0.24 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="-0.22 0.24 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="0.24 -0.24 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
      <geom class="drawn" pos="0.24 0.24 -0.475" size="0.01 0.01 0.445" rgba="0.62 0.64 0.67 1"/>
      <site name="cart_top" pos="0 0 0.155" size="0.28 0.26 0.155"/>
    </body>
    <!-- A ring of boxes, so that a hand can pass through. Without rolling friction it rocks on and on. -->
    <body name="tyre" pos="0.5 -0.24 1.2">
      <freejoint name="tyre"/>
      <replicate count="14" euler="0.4487989505128276 0 0">
        <geom pos="0 0 -0.23" size="0.07 0.063908173 0.05" mass="0.707142857" condim="6" friction="1 0.005 0.01" rgba="0.16 0.17 0.19 1"/>
      </replicate>
    </body>
  </worldbody>
</mujoco>

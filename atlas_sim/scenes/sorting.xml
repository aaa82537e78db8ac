<!-- A table with a row of three small things, and behind them three places to put them. -->
<mujoco model="sorting">
  <include file="parts/defaults.xml"/>
  <worldbody>
    <body name="table" pos="0.47 0.2 1.11">
      <geom pos="0 0 -0.01" size="0.25 0.38 0.01" rgba="0.72 0.58 0.4 1"/>
      <replicate count="2" offset="0.4 0 0">
        <replicate count="2" offset="0 0.72 0">
          <geom class="drawn" pos="-0.19 -0.36 -0.565" size="0.01 0.01 0.545" rgba="0.62 0.64 0.67 1"/>
        </replicate>
      </replicate>
    </body>
    <body name="tray" pos="0.57 0.42 1.11">
      <geom pos="0 0 0.002" size="0.09 0.09 0.002" rgba="0.95 0.95 0.95 1"/>
      <replicate count="4" euler="0 0 1.5707963">
        <geom pos="0.09 0 0.006" size="0.003 0.093 0.006" rgba="0.95 0.95 0.95 1"/>
      </replicate>
      <site name="tray_inside" pos="0 0 0.025" size="0.09 0.09 0.025"/>
    </body>
    <body name="mat" pos="0.57 0.2 1.11">
      <geom pos="0 0 0.002" size="0.09 0.09 0.002" rgba="0.55 0.2 0.75 1"/>
      <site name="mat_top" pos="0 0 0.025" size="0.09 0.09 0.025"/>
    </body>
    <body name="basket" pos="0.57 -0.02 1.11">
      <geom pos="0 0 0.002" size="0.09 0.09 0.002" rgba="0.16 0.17 0.19 1"/>
      <replicate count="4" euler="0 0 1.5707963">
        <geom pos="0.09 0 0.012" size="0.003 0.093 0.012" rgba="0.16 0.17 0.19 1"/>
      </replicate>
      <site name="basket_inside" pos="0 0 0.025" size="0.09 0.09 0.025"/>
    </body>
    <body name="magnet" pos="0.35 0.39 1.13">
      <freejoint name="magnet"/>
      <geom size="0.02 0.03 0.02" mass="0.3" rgba="0.9 0.1 0.1 1"/>
    </body>
    <body name="sponge" pos="0.35 0.2 1.128">
      <freejoint name="sponge"/>
      <geom size="0.025 0.04 0.018" mass="0.25" rgba="0.2 0.85 0.2 1"/>
    </body>
    <body name="battery" pos="0.35 0.01 1.13">
      <freejoint name="battery"/>
      <geom size="0.018 0.045 0.02" mass="0.25" rgba="0.1 0.3 0.95 1"/>
    </body>
  </worldbody>
</mujoco>

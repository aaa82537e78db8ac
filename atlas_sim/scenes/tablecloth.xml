<!-- A quilted cloth on a table: 39 cm square, 1 cm thick and 100 g. It bends freely, shears easily,
     and hardly stretches. The fingers cannot get under a thinner one. -->
<mujoco model="tablecloth">
  <include file="parts/defaults.xml"/>
  <!-- NoSlip is slow with this many constraints, and stiff elliptic cones hold a pinch as well. -->
  <option noslip_iterations="0" cone="elliptic" impratio="10"/>
  <worldbody>
    <include file="parts/table.xml"/>
    <!-- A 7 x 7 grid whose diagonals cut off each corner, so that a pinch can turn the corner up.
         The texture coordinates give the threads' directions. -->
    <flexcomp name="cloth" type="direct" dim="2" scale="0.065 0.065 0.065" pos="0.43 0 1.125"
      radius="0.005" mass="0.1" rgba="0.75 0.13 0.15 1"
      point="
        -3 -3 0  -3 -2 0  -3 -1 0  -3 0 0  -3 1 0  -3 2 0  -3 3 0
        -2 -3 0  -2 -2 0  -2 -1 0  -2 0 0  -2 1 0  -2 2 0  -2 3 0
        -1 -3 0  -1 -2 0  -1 -1 0  -1 0 0  -1 1 0  -1 2 0  -1 3 0
        0 -3 0  0 -2 0  0 -1 0  0 0 0  0 1 0  0 2 0  0 3 0
        1 -3 0  1 -2 0  1 -1 0  1 0 0  1 1 0  1 2 0  1 3 0
        2 -3 0  2 -2 0  2 -1 0  2 0 0  2 1 0  2 2 0  2 3 0
        3 -3 0  3 -2 0  3 -1 0  3 0 0  3 1 0  3 2 0  3 3 0"
      texcoord="
        0 0  0 1  0 2  0 3  0 4  0 5  0 6
        1 0  1 1  1 2  1 3  1 4  1 5  1 6
        2 0  2 1  2 2  2 3  2 4  2 5  2 6
        3 0  3 1  3 2  3 3  3 4  3 5  3 6
        4 0  4 1  4 2  4 3  4 4  4 5  4 6
        5 0  5 1  5 2  5 3  5 4  5 5  5 6
        6 0  6 1  6 2  6 3  6 4  6 5  6 6"
      element="
        0 7 1  7 8 1  1 8 2  8 9 2  2 9 3  9 10 3  3 10 11  3 11 4  4 11 12  4 12 5  5 12 13  5 13 6
        7 14 8  14 15 8  8 15 9  15 16 9  9 16 10  16 17 10  10 17 18  10 18 11  11 18 19  11 19 12  12 19 20  12 20 13
        14 21 15  21 22 15  15 22 16  22 23 16  16 23 17  23 24 17  17 24 25  17 25 18  18 25 26  18 26 19  19 26 27  19 27 20
        21 28 29  21 29 22  22 29 30  22 30 23  23 30 31  23 31 24  24 31 25  31 32 25  25 32 26  32 33 26  26 33 27  33 34 27
        28 35 36  28 36 29  29 36 37  29 37 30  30 37 38  30 38 31  31 38 32  38 39 32  32 39 33  39 40 33  33 40 34  40 41 34
        35 42 43  35 43 36  36 43 44  36 44 37  37 44 45  37 45 38  38 45 39  45 46 39  39 46 40  46 47 40  40 47 41  47 48 41">
      <elasticity young="2e6" shear="1e4" thickness="0.001" elastic2d="stretch" damping="0.002"/>
      <contact friction="0.4" solref="0.004 1" solimp="0.99 0.999 0.001" solmix="100"/>
    </flexcomp>
  </worldbody>
</mujoco>

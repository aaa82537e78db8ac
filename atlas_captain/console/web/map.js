// What the robot has mapped and what it plans, as triangles with vertices like a body's.

import { aboutZ, reframed, rotate, unpacked } from "./maths.js";
import { ribbon } from "./shapes.js";

const OCCUPIED = [1, 0.36, 0.2], UNEVEN = [0.3, 0.55, 0.5], PLAN = [0.3, 0.9, 0.4], SWEEP = [0.62, 0.5, 0.12], LOAD = [0.78, 0.55, 1];
const LIFT = 0.02, FILL = 0.42; // m above a surface, and the share of a cell that is drawn either way from its centre
const SQUARE = [[-1, -1], [1, -1], [1, 1], [-1, 1]];
const SOLE = [[-0.07, -0.04], [0.12, -0.055], [0.19, 0], [0.12, 0.055], [-0.07, 0.04]], STANCE_WIDTH = 0.24; // m
const CIRCLE = Array.from({ length: 20 }, (_, i) => [Math.cos((i * Math.PI) / 10), Math.sin((i * Math.PI) / 10)]);

function addPolygon({ vertices, indices }, corners, [x, y, z], radius, colour) {
  const first = vertices.length / 9;
  for (const [dx, dy] of corners) vertices.push(x + radius * dx, y + radius * dy, z, 0, 0, 1, ...colour);
  for (let i = 2; i < corners.length; i++) indices.push(first, first + i - 1, first + i);
}

/** The way, the cells and the footprints at each load, moved from `odom` to the drawn world. An obstacle also marks the floor under it. */
export function mapOf({ map: { pose, cells, size, plan, loads }, base, heading, ground }) {
  const inWorld = (x, y, z) => [...reframed([x, y, 0], pose, [base[0], base[1], heading]).slice(0, 2), z];
  const [made, numbers] = [ribbon(plan.map(([x, y]) => inWorld(x, y, ground)), PLAN), unpacked(cells)];
  for (let i = 0; i < numbers.length; i += 4) {
    const [x, y, height, occupied] = numbers.subarray(i, i + 4);
    const top = base[2] + height;
    for (const z of occupied && top > ground ? [top, ground] : [top]) {
      addPolygon(made, SQUARE, inWorld(x, y, z + LIFT), FILL * size, occupied ? OCCUPIED : UNEVEN);
    }
  }
  for (const [x, y, yaw] of loads.flatMap((load) => load.stances)) {
    const [u, v, turn] = reframed([x, y, yaw], pose, [base[0], base[1], heading]);
    for (const side of [-0.5, 0.5]) {
      const corners = SOLE.map(([ahead, left]) => rotate(aboutZ(turn), [ahead, left + side * STANCE_WIDTH, 0]));
      addPolygon(made, corners, [u, v, ground + 2 * LIFT], 1, LOAD);
    }
  }
  return made;
}

/** A behavior's discs, in the heading frame. They lie under the map's marks. */
export function sweepOf(discs) {
  const made = { vertices: [], indices: [] };
  for (const [x, y, radius] of discs) addPolygon(made, CIRCLE, [x, y, LIFT / 2], radius, SWEEP);
  return made;
}

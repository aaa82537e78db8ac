// MuJoCo's shapes as triangles. Each gives `points`, pairs of position and normal, and `faces`.
// Points without a normal give flat triangles.

import { add, cross, rotate, scale, sub, unit, unpacked } from "./maths.js";

const FLAT = [0, 0, 0];
const RIBBON = 0.025, ABOVE_GROUND = 0.03; // m: half its width, and its height

const range = (count) => [...Array(count).keys()];

/** Turns a profile of [radius, z, normal's radius, normal's z] about z, and stretches it. */
function lathed(profile, slices, stretch = [1, 1, 1]) {
  const points = profile.flatMap(([r, z, nr, nz]) =>
    range(slices).map((i) => {
      const [c, s] = [Math.cos, Math.sin].map((f) => f((2 * Math.PI * i) / slices));
      const normal = [nr * c, nr * s, nz].map((x, k) => x / stretch[k]);
      return [[r * c, r * s, z].map((x, k) => x * stretch[k]), unit(normal)];
    }),
  );
  const faces = range(points.length - slices).flatMap((a) => {
    const b = a % slices === slices - 1 ? a + 1 - slices : a + 1;
    return [a, b, b + slices, a, b + slices, a + slices];
  });
  return { points, faces };
}

const slicesFor = (radius) => (radius > 0.04 ? 24 : 12);

function rounded(radius, halfLength, slices) {
  return [-1, 1].flatMap((side) =>
    range(slices / 4 + 1).map((i) => {
      const angle = (Math.PI / 2) * (i / (slices / 4) - (side < 0));
      const [c, s] = [Math.cos(angle), Math.sin(angle)];
      return [radius * c, radius * s + side * halfLength, c, s];
    }),
  );
}

const BOX_FACES = [0, 2, 3, 0, 3, 1, 4, 5, 7, 4, 7, 6, 0, 1, 5, 0, 5, 4, 2, 6, 7, 2, 7, 3, 0, 4, 6, 0, 6, 2, 1, 3, 7, 1, 7, 5];

const MAKERS = {
  sphere: ({ size: [r] }) => lathed(rounded(r, 0, slicesFor(r)), slicesFor(r)),
  capsule: ({ size: [r, h] }) => lathed(rounded(r, h, slicesFor(r)), slicesFor(r)),
  ellipsoid: ({ size }) => lathed(rounded(1, 0, 24), 24, size),
  cylinder: ({ size: [r, h] }) =>
    lathed([[0, -h, 0, -1], [r, -h, 0, -1], [r, -h, 1, 0], [r, h, 1, 0], [r, h, 0, 1], [0, h, 0, 1]], slicesFor(r)),
  box: ({ size }) => ({ points: range(8).map((bits) => [size.map((x, k) => (bits & (1 << k) ? x : -x)), FLAT]), faces: BOX_FACES }),
  mesh({ mesh }, meshes) {
    const numbers = unpacked(meshes[mesh].points);
    const points = range(numbers.length / 3).map((i) => [[numbers[3 * i], numbers[3 * i + 1], numbers[3 * i + 2]], FLAT]);
    return { points, faces: unpacked(meshes[mesh].faces, Uint32Array) };
  },
};

/** For each body: vertices of position, normal and colour in its frame, and their indices. */
export function bodiesOf({ shapes, meshes }) {
  const bodies = new Map();
  for (const shape of shapes) {
    if (!bodies.has(shape.body)) bodies.set(shape.body, { vertices: [], indices: [] });
    const { vertices, indices } = bodies.get(shape.body);
    const { points, faces } = MAKERS[shape.kind](shape, meshes);
    const [origin, turn] = [shape.pose.slice(0, 3), shape.pose.slice(3)];
    for (const index of faces) indices.push(vertices.length / 9 + index);
    for (const [position, normal] of points) {
      vertices.push(...add(origin, rotate(turn, position)), ...(normal === FLAT ? FLAT : rotate(turn, normal)), ...shape.colour);
    }
  }
  return bodies;
}

/** A length of rope, as a coarse capsule. */
function tube(from, to, radius) {
  const along = unit(sub(to, from));
  const across = unit(cross(along, Math.abs(along[2]) < 0.9 ? [0, 0, 1] : [1, 0, 0]));
  const turned = ([x, y, z]) => add(add(scale(across, x), scale(cross(along, across), y)), scale(along, z));
  const { points, faces } = lathed(rounded(radius, Math.hypot(...sub(to, from)) / 2, 4), 8);
  const middle = scale(add(from, to), 0.5);
  return { points: points.map(([position, normal]) => [add(middle, turned(position)), turned(normal)]), faces };
}

/** Ropes, cloths and soft solids in the world's frame, given the places of all their vertices. */
export function flexesOf(flexes, places) {
  const [vertices, indices] = [[], []];
  const at = (index) => [...places.subarray(3 * index, 3 * index + 3)];
  for (const { segments = [], faces = [], radius, colour } of flexes) {
    const tubes = range(segments.length / 2).map((i) => tube(at(segments[2 * i]), at(segments[2 * i + 1]), radius));
    const front = range(faces.length);
    const surface = { points: faces.map((index) => [at(index), FLAT]), faces: [...front, ...front.toReversed()] };
    for (const part of [...tubes, surface]) {
      for (const index of part.faces) indices.push(vertices.length / 9 + index);
      for (const [position, normal] of part.points) vertices.push(...position, ...normal, ...colour);
    }
  }
  return { vertices, indices };
}

/** A flat band through some points on the ground, with vertices like a body's. */
export function ribbon(points, colour) {
  const vertices = points.flatMap((point, i) => {
    const left = unit(cross([0, 0, 1], sub(points[i + 1] ?? point, points[i - 1] ?? point)));
    return [RIBBON, -RIBBON].flatMap((side) => [...add(point, [side * left[0], side * left[1], ABOVE_GROUND]), 0, 0, 1, ...colour]);
  });
  return { vertices, indices: range(Math.max(points.length - 1, 0)).flatMap((i) => [0, 1, 3, 0, 3, 2].map((k) => 2 * i + k)) };
}

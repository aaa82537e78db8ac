// Vectors are arrays, quaternions are wxyz, and matrices go column by column, as WebGL has them.

export const add = (a, b) => a.map((x, i) => x + b[i]);
export const sub = (a, b) => a.map((x, i) => x - b[i]);
export const scale = (a, k) => a.map((x) => x * k);
export const dot = (a, b) => a.reduce((sum, x, i) => sum + x * b[i], 0);
export const unit = (a) => scale(a, 1 / (Math.hypot(...a) || 1));
export const clamp = (x, lowest, highest) => Math.min(Math.max(x, lowest), highest);
export const cross = ([a, b, c], [x, y, z]) => [b * z - c * y, c * x - a * z, a * y - b * x];
export const aboutZ = (yaw) => [Math.cos(yaw / 2), 0, 0, Math.sin(yaw / 2)];
export const DEGREES = 180 / Math.PI; // in a radian
export const wrapped = (angle) => Math.atan2(Math.sin(angle), Math.cos(angle));

/** A pose [x, y, yaw] in another frame, given the robot's pose in the old frame and in the new. */
export function reframed([x, y, yaw], from, to) {
  const [dx, dy] = rotate(aboutZ(to[2] - from[2]), [x - from[0], y - from[1], 0]);
  return [to[0] + dx, to[1] + dy, wrapped(yaw + to[2] - from[2])];
}

export function rotate([w, ...axis], v) {
  return add(v, scale(cross(axis, add(cross(axis, v), scale(v, w))), 2));
}

export function transform(matrix, v) {
  return [0, 1, 2, 3].map((row) => v.reduce((sum, x, i) => sum + x * matrix[4 * i + row], 0));
}

export function product(...matrices) {
  const columns = (m) => [0, 4, 8, 12].map((i) => Array.from(m.slice(i, i + 4)));
  return matrices.reduce((a, b) => columns(b).flatMap((column) => transform(a, column)));
}

export function perspective(fov, aspect, near, far) {
  const f = 1 / Math.tan(fov / 2);
  const depth = near - far;
  return [f / aspect, 0, 0, 0, 0, f, 0, 0, 0, 0, (far + near) / depth, -1, 0, 0, (2 * far * near) / depth, 0];
}

export function lookAt(eye, target) {
  const z = unit(sub(eye, target));
  const x = unit(cross([0, 0, 1], z));
  const axes = [x, cross(z, x), z];
  return [...[0, 1, 2].flatMap((i) => [...axes.map((a) => a[i]), 0]), ...axes.map((a) => -dot(a, eye)), 1];
}

export function unpacked(base64, Kind = Float32Array) {
  const letters = atob(base64);
  return new Kind(new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i)).buffer);
}

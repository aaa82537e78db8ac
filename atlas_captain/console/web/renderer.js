// The worker that draws the 3D view. Its messages bring a canvas, a call to load the shapes, or
// a picture to draw, which it answers with the time that it took.

import { program, square, triangles } from "./gl.js";
import { mapOf, sweepOf } from "./map.js";
import { aboutZ, unpacked } from "./maths.js";
import { bodiesOf, flexesOf, ribbon } from "./shapes.js";

const BACKGROUND = [0.105, 0.125, 0.16], TRAIL = [0.25, 0.62, 1];
const SHARED = "uniform mat4 camera; uniform float level; const vec3 SUN = normalize(vec3(0.45, 0.3, 1.0));";

const BODY_VERTEX = `${SHARED}
  uniform vec3 origin; uniform vec4 turn; uniform float shadow;
  layout(location = 0) in vec3 position; layout(location = 1) in vec3 normal; layout(location = 2) in vec3 paint;
  out vec3 place, facing, colour;
  vec3 rotated(vec3 v) { return v + 2.0 * cross(turn.yzw, cross(turn.yzw, v) + turn.x * v); }
  void main() {
    place = origin + rotated(position); facing = rotated(normal); colour = paint;
    gl_Position = camera * vec4(place - shadow * SUN * (place.z - level) / SUN.z, 1.0);
  }`;
// A mesh comes without normals, and each of its triangles is lit as the plane that it is.
const BODY_FRAGMENT = `${SHARED}
  uniform vec3 eye; uniform float shadow; in vec3 place, facing, colour; out vec4 pixel;
  void main() {
    vec3 plane = cross(dFdx(place), dFdy(place));
    vec3 n = normalize(dot(facing, facing) > 0.0 ? facing : plane), view = normalize(eye - place);
    float front = max(dot(n, view), 0.0);
    float light = 0.3 + 0.12 * n.z + 0.42 * max(dot(n, SUN), 0.0) + 0.3 * front;
    float shine = 0.16 * pow(max(dot(n, normalize(SUN + view)), 0.0), 40.0);
    vec3 rim = vec3(0.12, 0.17, 0.24) * pow(1.0 - front, 3.0);
    pixel = shadow > 0.0 ? vec4(0.0, 0.0, 0.02, place.z > level ? 0.35 : 0.0) : vec4((0.04 + colour) * light + shine + rim, 1.0);
  }`;
const FLOOR_VERTEX = `${SHARED}
  uniform vec3 centre; uniform float reach; layout(location = 0) in vec3 position; out vec2 place;
  void main() { place = centre.xy + 2.5 * reach * position.xy; gl_Position = camera * vec4(place, level, 1.0); }`;
const FLOOR_FRAGMENT = `
  uniform vec3 centre, background; uniform float reach; in vec2 place; out vec4 pixel;
  void main() {
    vec2 away = abs(fract(2.0 * place - 0.5) - 0.5) / fwidth(2.0 * place);
    float line = 1.0 - min(min(away.x, away.y), 1.0), near = exp(-pow(distance(place, centre.xy) / reach, 2.0));
    pixel = vec4(mix(background, vec3(0.22, 0.255, 0.31) + 0.09 * line, near), 1.0);
  }`;

let gl, useBody, useFloor, floorSquare, floor;
const layers = {}; // the trail, the map, the sweep and the flexes
let bodies = [], flexes = [];
let turn = Promise.resolve();

onmessage = ({ data }) => {
  const job = () => (data.canvas ? begin(data.canvas) : gl && (data.load ? load() : draw(data.picture)));
  turn = turn.then(job).catch((error) => postMessage({ problem: error.message }));
};

function begin(canvas) {
  const context = (options) => canvas.getContext("webgl2", { stencil: true, alpha: false, ...options });
  gl = context({ failIfMajorPerformanceCaveat: true }) ?? context({ antialias: false });
  if (!gl) throw new Error("this browser has no WebGL 2");
  [useBody, useFloor] = [program(gl, BODY_VERTEX, BODY_FRAGMENT), program(gl, FLOOR_VERTEX, FLOOR_FRAGMENT)];
  floorSquare = square(gl);
}

async function load() {
  const model = await (await fetch("shapes")).json();
  for (const [, mesh] of bodies) mesh.dispose();
  bodies = [...bodiesOf(model)].map(([body, made]) => [body, triangles(gl, made.vertices, 3, made.indices)]);
  ({ floor, flexes } = model);
}

function renew(layer, { vertices, indices }) {
  layers[layer]?.dispose();
  layers[layer] = triangles(gl, vertices, 3, indices);
}

/** A picture brings only the layers that have changed. */
function draw({ size: [width, height], matrix: camera, eye, target, scene, trail, mapped, sweep }) {
  const [began, poses, level] = [performance.now(), unpacked(scene.bodies), [floor ?? 0]];
  const drawBodies = (shadow) => {
    useBody({ camera, eye, level, shadow: [shadow] });
    for (const [body, mesh] of bodies) {
      useBody({ origin: poses.subarray(7 * body, 7 * body + 3), turn: poses.subarray(7 * body + 3, 7 * body + 7) });
      mesh.draw();
    }
    useBody({ origin: [0, 0, 0], turn: [1, 0, 0, 0] });
    layers.flexes?.draw();
  };
  if (flexes.length || layers.flexes) renew("flexes", flexesOf(flexes, unpacked(scene.vertices)));
  if (trail) renew("trail", ribbon(trail, TRAIL));
  if (mapped) renew("map", mapOf(mapped));
  if (sweep) renew("sweep", sweepOf(sweep));
  if (gl.canvas.width !== width || gl.canvas.height !== height) Object.assign(gl.canvas, { width, height });
  gl.viewport(0, 0, width, height);
  gl.clearColor(...BACKGROUND, 1);
  gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT | gl.STENCIL_BUFFER_BIT);
  gl.disable(gl.DEPTH_TEST);
  gl.enable(gl.CULL_FACE);
  if (floor !== null) {
    const reach = 1.1 * Math.max(Math.hypot(...eye.map((x, i) => x - target[i])), 4);
    useFloor({ camera, level, centre: target, reach: [reach], background: BACKGROUND });
    floorSquare.draw();

    // The shadow is the bodies flattened onto the floor. The stencil darkens each pixel once.
    for (const feature of [gl.BLEND, gl.STENCIL_TEST]) gl.enable(feature);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.stencilFunc(gl.EQUAL, 0, 0xff);
    gl.stencilOp(gl.KEEP, gl.KEEP, gl.INCR);
    drawBodies(1);
    for (const feature of [gl.BLEND, gl.STENCIL_TEST]) gl.disable(feature);
  }
  gl.enable(gl.DEPTH_TEST);
  drawBodies(0);
  layers.trail?.draw();
  layers.map?.draw();
  useBody({ origin: [scene.base[0], scene.base[1], scene.ground], turn: aboutZ(scene.heading) });
  layers.sweep?.draw();
  gl.readPixels(0, 0, 1, 1, gl.RGBA, gl.UNSIGNED_BYTE, new Uint8Array(4)); // waits until it is drawn
  postMessage({ took: performance.now() - began });
}

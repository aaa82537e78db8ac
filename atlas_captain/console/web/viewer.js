// The robot and its scene in 3D, from a camera that follows it.

import { onDrag } from "./dom.js";
import { program, square, triangles } from "./gl.js";
import { add, clamp, lookAt, perspective, product, scale, sub, transform, unpacked } from "./maths.js";
import { bodiesOf } from "./shapes.js";

const BACKGROUND = [0.105, 0.125, 0.16];
const SLOW = 45, LONGEST_REST = 1000; // ms
const SHARED = "uniform mat4 camera; const vec3 SUN = normalize(vec3(0.45, 0.3, 1.0));";

const BODY_VERTEX = `${SHARED}
  uniform vec3 origin; uniform vec4 turn; uniform float shadow;
  layout(location = 0) in vec3 position; layout(location = 1) in vec3 normal; layout(location = 2) in vec3 paint;
  out vec3 place, facing, colour;
  vec3 rotated(vec3 v) { return v + 2.0 * cross(turn.yzw, cross(turn.yzw, v) + turn.x * v); }
  void main() {
    place = origin + rotated(position); facing = rotated(normal); colour = paint;
    gl_Position = camera * vec4(place - shadow * SUN * place.z / SUN.z, 1.0);
  }`;
const BODY_FRAGMENT = `${SHARED}
  uniform vec3 eye; uniform float shadow; in vec3 place, facing, colour; out vec4 pixel;
  void main() {
    vec3 n = normalize(facing), view = normalize(eye - place);
    float front = max(dot(n, view), 0.0);
    float light = 0.3 + 0.12 * n.z + 0.42 * max(dot(n, SUN), 0.0) + 0.3 * front;
    float shine = 0.16 * pow(max(dot(n, normalize(SUN + view)), 0.0), 40.0);
    vec3 rim = vec3(0.12, 0.17, 0.24) * pow(1.0 - front, 3.0);
    pixel = mix(vec4((0.04 + colour) * light + shine + rim, 1.0), vec4(0.0, 0.0, 0.02, 0.35), shadow);
  }`;
const FLOOR_VERTEX = `${SHARED}
  uniform vec3 centre; layout(location = 0) in vec3 position; out vec2 place;
  void main() { place = centre.xy + 12.0 * position.xy; gl_Position = camera * vec4(place, 0.0, 1.0); }`;
const FLOOR_FRAGMENT = `
  uniform vec3 centre, background; in vec2 place; out vec4 pixel;
  void main() {
    vec2 away = abs(fract(2.0 * place - 0.5) - 0.5) / fwidth(2.0 * place);
    float line = 1.0 - min(min(away.x, away.y), 1.0), near = exp(-0.05 * pow(distance(place, centre.xy), 2.0));
    pixel = vec4(mix(background, vec3(0.22, 0.255, 0.31) + 0.09 * line, near), 1.0);
  }`;

export class Viewer {
  /** `afterDrawing` is called whenever the picture has changed. */
  constructor(canvas, afterDrawing) {
    Object.assign(this, { canvas, afterDrawing, azimuth: 0.65, elevation: 0.25, distance: 4.2 });
    const context = (options) => canvas.getContext("webgl2", { stencil: true, alpha: false, ...options });
    this.gl = context({ failIfMajorPerformanceCaveat: true }) ?? context({ antialias: false });
    onDrag(canvas, () => {
      const { azimuth, elevation } = this;
      const move = (dx, dy) => {
        this.azimuth = azimuth - dx / 150;
        this.elevation = clamp(elevation + dy / 200, 0.02, 1.5);
        this.redraw();
      };
      return { move };
    });
    const zoom = (event) => {
      event.preventDefault();
      this.distance = clamp(this.distance * Math.exp(event.deltaY / 800), 1, 12);
      this.redraw();
    };
    canvas.addEventListener("wheel", zoom, { passive: false });
    new ResizeObserver(() => this.redraw()).observe(canvas);
  }

  load(hello) {
    const { gl } = this;
    if (!gl) return;
    this.useBody ??= program(gl, BODY_VERTEX, BODY_FRAGMENT);
    this.useFloor ??= program(gl, FLOOR_VERTEX, FLOOR_FRAGMENT);
    this.floor ??= square(gl);
    this.bodies = [...bodiesOf(hello)].map(([body, made]) => [body, triangles(gl, made.vertices, 3, made.indices)]);
  }

  show(scene) {
    const target = [scene.base[0], scene.base[1], 0.82];
    this.target = this.target ? add(this.target, scale(sub(target, this.target), 0.15)) : target;
    this.scene = scene;
    this.redraw();
  }

  /** Where a point of the world is on the canvas, in CSS pixels. */
  project(point) {
    const [x, y, , w] = transform(this.camera, [...point, 1]);
    return [((1 + x / w) / 2) * this.canvas.clientWidth, ((1 - y / w) / 2) * this.canvas.clientHeight];
  }

  redraw() {
    this.outdated = true;
    if (this.bodies && this.scene) this.pending ||= requestAnimationFrame(() => this.drawThrottled());
  }

  /** Without a GPU, drawing would leave no time to answer frames, and the robot would stop. */
  drawThrottled() {
    const began = performance.now();
    const resume = () => {
      this.pending = 0;
      if (this.outdated) this.redraw();
    };
    this.outdated = false;
    this.draw();
    requestAnimationFrame(() => {
      const took = performance.now() - began;
      if (took > SLOW) setTimeout(resume, Math.min(3 * took, LONGEST_REST));
      else resume();
    });
  }

  draw() {
    const { gl, canvas, azimuth, elevation, target } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((n) => Math.round(n * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const way = [Math.cos(azimuth) * Math.cos(elevation), Math.sin(azimuth) * Math.cos(elevation), Math.sin(elevation)];
    const eye = add(target, scale(way, this.distance));
    const camera = (this.camera = product(perspective(0.7, width / height, 0.1, 60), lookAt(eye, target)));
    const poses = unpacked(this.scene.bodies);
    const drawBodies = (shadow) => {
      this.useBody({ camera, eye, shadow: [shadow] });
      for (const [body, draw] of this.bodies) {
        const pose = poses.subarray(7 * body, 7 * body + 7);
        this.useBody({ origin: pose.subarray(0, 3), turn: pose.subarray(3) });
        draw();
      }
    };
    gl.viewport(0, 0, width, height);
    gl.clearColor(...BACKGROUND, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT | gl.STENCIL_BUFFER_BIT);
    gl.disable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    this.useFloor({ camera, centre: target, background: BACKGROUND });
    this.floor();

    // The shadow is the bodies flattened onto the floor. The stencil darkens each pixel once.
    for (const feature of [gl.BLEND, gl.STENCIL_TEST]) gl.enable(feature);
    gl.blendFunc(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA);
    gl.stencilFunc(gl.EQUAL, 0, 0xff);
    gl.stencilOp(gl.KEEP, gl.KEEP, gl.INCR);
    drawBodies(1);
    for (const feature of [gl.BLEND, gl.STENCIL_TEST]) gl.disable(feature);

    gl.enable(gl.DEPTH_TEST);
    drawBodies(0);
    this.afterDrawing();
  }
}

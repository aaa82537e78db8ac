// What the headset shows: a camera for each eye, and the heads-up display.

import { make, spaced } from "./dom.js";
import { program, square } from "./gl.js";
import { product } from "./maths.js";
import { alarmsOf } from "./header.js";

const VERTEX = `uniform mat4 placed; layout(location = 0) in vec3 position; out vec2 spot;
  void main() { spot = vec2(0.5, -0.5) * position.xy + 0.5; gl_Position = placed * vec4(position, 1.0); }`;
const FRAGMENT = "uniform sampler2D picture; in vec2 spot; out vec4 pixel; void main() { pixel = texture(picture, spot); }";
const FAR = 500; // m; the eyes add no parallax to that of the cameras
const HUD = { width: 1024, height: 256, halfWidth: 0.42, down: 0.36, distance: 1.1 }; // pixels, then m

const panel = (halfWidth, halfHeight, up, distance) => [halfWidth, 0, 0, 0, 0, halfHeight, 0, 0, 0, 0, 1, 0, 0, up, -distance, 1];

/** A turn to the left and then down, in WebXR's axes. */
function gazeRotation([yaw, pitch]) {
  const [c, s, cp, sp] = [Math.cos(yaw), Math.sin(yaw), Math.cos(pitch), Math.sin(pitch)];
  return [c, 0, -s, 0, -s * sp, cp, -c * sp, 0, s * cp, sp, c * cp, 0, 0, 0, 0, 1];
}

export class HeadsetView {
  /** `cameras` has the vertical field of view of each. */
  constructor(session, cameras) {
    const gl = (this.gl = make("canvas").getContext("webgl2", { xrCompatible: true }));
    Object.assign(this, { cameras, use: program(gl, VERTEX, FRAGMENT), square: square(gl), textures: new Map() });
    this.layer = new XRWebGLLayer(session, gl, { antialias: false });
    this.board = make("canvas", { width: HUD.width, height: HUD.height });
    session.updateRenderState({ baseLayer: this.layer, depthFar: 4 * FAR });
  }

  /** Without a frame, or a fresh picture, the eyes see black: a frozen view would mislead. */
  show(frame, notice) {
    this.gaze = frame?.teleop.gaze;
    this.pictures = frame?.pictures ?? {};
    for (const [name, jpeg] of Object.entries(this.pictures)) {
      const bytes = Uint8Array.from(atob(jpeg), (letter) => letter.charCodeAt(0));
      createImageBitmap(new Blob([bytes])).then((image) => (this.upload(name, image), image.close()));
    }
    const lines = frame ? linesOf(frame, notice) : [["No link to the robot", "#ff7b72"]];
    if (String(lines) === this.written) return;
    this.written = String(lines);
    const pen = this.board.getContext("2d");
    pen.reset();
    pen.fillStyle = "#0d1117c0";
    pen.roundRect(0, 0, HUD.width, 60 * lines.length + 16, 24);
    pen.fill();
    Object.assign(pen, { font: "600 38px sans-serif", textAlign: "center" });
    lines.forEach(([text, colour], i) => {
      pen.fillStyle = colour;
      pen.fillText(text, HUD.width / 2, 52 + 60 * i, HUD.width - 40);
    });
    this.upload(HUD, this.board);
  }

  upload(key, source) {
    const { gl } = this;
    const texture = this.textures.get(key)?.texture ?? gl.createTexture();
    this.textures.set(key, { texture, aspect: source.width / source.height });
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, source);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    for (const edge of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, edge, gl.CLAMP_TO_EDGE);
  }

  /** The picture hangs where the robot is looking, so that the world stands still while its neck lags. */
  draw(head) {
    const { gl, layer } = this;
    gl.bindFramebuffer(gl.FRAMEBUFFER, layer.framebuffer);
    gl.clearColor(0, 0, 0, 1);
    gl.clear(gl.COLOR_BUFFER_BIT);
    gl.enable(gl.BLEND);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ONE, gl.ONE);
    for (const view of head.views) {
      const { x, y, width, height } = layer.getViewport(view);
      const paint = (key, where) => {
        gl.bindTexture(gl.TEXTURE_2D, this.textures.get(key).texture);
        this.use({ placed: product(view.projectionMatrix, view.transform.inverse.matrix, ...where) });
        this.square.draw();
      };
      gl.viewport(x, y, width, height);
      const name = view.eye in this.cameras ? view.eye : Object.keys(this.cameras)[0];
      if (this.pictures?.[name] && this.textures.has(name)) {
        const half = FAR * Math.tan(this.cameras[name] / 2);
        paint(name, [this.gaze ? gazeRotation(this.gaze) : head.transform.matrix, panel(half * this.textures.get(name).aspect, half, 0, FAR)]);
      }
      const board = panel(HUD.halfWidth, (HUD.halfWidth * HUD.height) / HUD.width, -HUD.down, HUD.distance);
      if (this.textures.has(HUD)) paint(HUD, [head.transform.matrix, board]);
    }
  }
}

function linesOf(frame, notice) {
  const { teleop, episode } = frame;
  const recording = episode.seconds === null ? [] : [`● REC ${episode.seconds.toFixed(0)} s`];
  const lines = [[[frame.mode, `battery ${frame.battery ?? "–"}`, ...recording].join("   ·   "), recording.length ? "#ff7b72" : "#e6edf3"]];
  const [alarm] = alarmsOf(frame);
  const note = episode.notes.at(-1);
  lines.push(alarm ? [alarm.join(": "), "#ff7b72"] : [nextStep(frame), teleop.engaged.length ? "#56d364" : "#e3b341"]);
  if (notice && notice !== episode.notice) lines.push([notice, "#e6edf3"]);
  if (episode.notice) lines.push([episode.notice, "#e3b341"]);
  else if (note && !recording.length) lines.push([`On episode ${note[0]}: ${note[1]}`, "#79c0ff"]);
  return lines;
}

function nextStep({ in_control, operator, teleop }) {
  if (!in_control) return operator ? `${operator} has control` : "X: take control";
  if (!teleop.parts.length) return "Leave VR, and start a behavior that follows targets";
  if (!teleop.calibrated.includes("head")) return "Stand upright, look ahead, and press X";
  return teleop.engaged.length ? `following ${teleop.engaged.map(spaced).join(", ")}` : "Hold a grip to move that hand";
}

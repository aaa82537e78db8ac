// The robot's health, the plots of one joint, and the log.

import { $, fill, make, makeSvg, spaced, write } from "./dom.js";
import { DEGREES } from "./maths.js";

const AMBIENT = 25; // °C
const LOG_LINES = 200;
const WINDOW = 10, REDRAW = 0.1; // s of plant time
// Each with its unit, its factor from SI, and the least span of its plot, so that noise looks small.
const QUANTITIES = [["angle", "°", DEGREES, 5], ["speed", "°/s", DEGREES, 30], ["torque", " N·m", 1, 2], ["heat", " °C", 1, 5]];

export function showHealth({ battery, temperatures, nodes, warnings }) {
  const gauge = (label, text, meter, title = "") =>
    make("div", { className: "gauge", title }, make("span", {}, label), make("meter", meter), make("b", {}, text));
  fill($("gauges"), [battery, temperatures], () => [
    gauge("battery", battery ?? "–", { max: 100, low: 15, high: 30, optimum: 100, value: parseInt(battery) || 0 }),
    ...temperatures.map(([group, joint, degrees, max]) =>
      gauge(spaced(group), `${degrees} °C`, { max, low: max - 35, high: max - 15, optimum: AMBIENT, value: degrees }, spaced(joint))),
  ]);
  fill($("warnings"), Object.entries(warnings), (rows) => rows.map(([name, text]) => make("li", {}, spaced(`${name}: ${text}`))));
  const silent = nodes.filter(([, , , , alive]) => !alive).map(([name]) => name);
  write($("loops-summary"), silent.length ? `Silent: ${silent.join(", ")}` : `Processes: ${nodes.length} running`);
  $("loops-summary").className = silent.length ? "bad" : "";
  fill($("loops"), nodes, (rows) =>
    rows.map(([name, rate, late, message, alive]) => {
      const cells = alive ? [Number(rate) ? `${Math.round(rate)} Hz` : "idle", Number(late) ? `${late} late` : ""] : ["silent", ""];
      return make("tr", { title: message, className: alive ? "" : "bad" }, ...[name, ...cells].map((text) => make("td", {}, text)));
    }));
}

/** A frame brings the lines that are new. Their times are on the node's clock, as the frame's is. */
export function showEvents({ events, time: now }) {
  for (const { time, text, ok } of events) {
    const clock = new Date(Date.now() - 1000 * (now - time)).toTimeString().slice(0, 8);
    $("log").prepend(make("li", { className: ok ? "" : "bad" }, make("time", {}, clock), make("span", {}, text)));
    $("log").children[LOG_LINES]?.remove();
  }
}

export class JointPlots {
  constructor(changed) {
    this.samples = [];
    this.rows = QUANTITIES.map(([name]) => {
      const [line, value, span] = [makeSvg("polyline"), make("b"), make("small")];
      const svg = makeSvg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" });
      svg.append(line);
      $("plots").append(make("div", { className: "plot" }, make("span", {}, name), value, svg, span));
      return { line, value, span };
    });
    $("joint").onchange = () => ((this.samples = []), changed());
  }

  offer(joints) {
    fill($("joint"), joints, () => [new Option("Plot a joint…", ""), ...joints.map((name) => new Option(spaced(name), name))]);
  }

  show({ joint }) {
    $("plots").hidden = joint?.name !== $("joint").value;
    if ($("plots").hidden) return;
    const now = joint.time;
    this.samples = [...this.samples.filter(({ time }) => time < now && time > now - WINDOW), joint];
    if (Math.abs(now - this.drawn) < REDRAW) return;
    this.drawn = now;
    QUANTITIES.forEach(([, unit, factor, least], i) => {
      const points = this.samples.filter(({ values }) => values[i] !== null).map(({ time, values }) => [time, factor * values[i]]);
      const [low, high] = [Math.min, Math.max].map((extreme) => extreme(...points.map(([, value]) => value)));
      const y = (value) => 50 - (92 * (value - (low + high) / 2)) / Math.max(high - low, least);
      const { line, value, span } = this.rows[i];
      line.setAttribute("points", points.map(([time, value]) => [100 + (100 * (time - now)) / WINDOW, y(value)]).join(" "));
      write(value, joint.values[i] === null ? "–" : `${(factor * joint.values[i]).toFixed(1)}${unit}`);
      write(span, points.length ? `${Math.round(low)} to ${Math.round(high)}` : "");
    });
  }
}

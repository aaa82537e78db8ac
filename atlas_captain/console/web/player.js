// Plays an episode's cameras, with one of its columns plotted underneath.

import { $, make, makeSvg, write } from "./dom.js";

export class Player {
  constructor() {
    $("play").onclick = () => (this.timer ? this.pause() : this.play());
    $("frame").oninput = () => (this.pause(), this.seek($("frame").valueAsNumber));
    $("column").onchange = () => this.plot();
  }

  load(path, dataset, length) {
    this.pause();
    Object.assign(this, { path, dataset, length, strips: new Map(), columns: {} });
    const screen = ([name, [height, width]]) => make("canvas", { title: name, width, height });
    $("screens").replaceChildren(...Object.entries(dataset.cameras).map(screen));
    $("frame").max = length - 1;
    this.plot();
    this.seek(0);
  }

  play() {
    if (this.frame >= this.length - 1) this.seek(0);
    const [first, began] = [this.frame, performance.now()];
    write($("play"), "Pause");
    this.timer = setInterval(() => {
      this.seek(Math.min(first + Math.floor(((performance.now() - began) / 1000) * this.dataset.fps), this.length - 1));
      if (this.frame === this.length - 1) this.pause();
    }, 500 / this.dataset.fps);
  }

  pause() {
    this.timer = clearInterval(this.timer);
    write($("play"), "Play");
  }

  seek(frame) {
    const { fps, strip: size } = this.dataset;
    const number = Math.floor(frame / size);
    $("frame").value = this.frame = frame;
    write($("clock"), `${(frame / fps).toFixed(1)} / ${(this.length / fps).toFixed(1)} s`);
    this.cursor.setAttribute("x", (998 * frame) / Math.max(this.length - 1, 1));
    for (const canvas of $("screens").children) {
      const [image, pen] = [this.strip(canvas.title, number), canvas.getContext("2d")];
      if ((number + 1) * size < this.length) this.strip(canvas.title, number + 1);
      const height = image.naturalHeight / Math.min(size, this.length - number * size);
      if (height) pen.drawImage(image, 0, (frame % size) * height, image.naturalWidth, height, 0, 0, canvas.width, canvas.height);
      else pen.reset();
    }
  }

  strip(camera, number) {
    const src = `${this.path}/pictures/${encodeURIComponent(camera)}/${number}`;
    if (!this.strips.has(src)) this.strips.set(src, make("img", { src, onload: () => this.seek(this.frame) }));
    return this.strips.get(src);
  }

  /** The column that moves most is shown first. */
  offer(columns) {
    const spans = new Map(Object.values(columns).flatMap(Object.entries).map(([name, values]) => [name, Math.max(...values) - Math.min(...values)]));
    this.columns = columns;
    $("column").replaceChildren(...[...spans.keys()].map((name) => new Option(name, name)));
    $("column").selectedIndex = [...spans.values()].indexOf(Math.max(...spans.values()));
    this.plot();
    this.seek(this.frame);
  }

  plot() {
    const name = $("column").value;
    const series = Object.entries(this.columns).filter(([, columns]) => Object.hasOwn(columns, name));
    const all = series.flatMap(([, columns]) => columns[name]);
    const [low, high] = [Math.min(...all), Math.max(...all)];
    const line = ([, { [name]: values }], i) => {
      const points = values.map((v, k) => [(1000 * k) / Math.max(values.length - 1, 1), 95 - (90 * (v - low)) / (high - low || 1)]);
      return makeSvg("polyline", { points: points.join(" "), class: `series-${i}` });
    };
    this.cursor ??= makeSvg("rect", { width: 2, height: 100 });
    $("plot").replaceChildren(...series.map(line), this.cursor);
    const keys = series.map(([key], i) => make("span", { className: `series-${i}` }, key));
    $("legend").replaceChildren(...keys, all.length ? `${low} to ${high}` : "");
  }
}

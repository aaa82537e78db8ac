// The missions' panel: choose or upload one, check it, run it, and follow its steps.

import { $, ask, fill, make, toast, write } from "./dom.js";

export class Missions {
  constructor(send) {
    Object.assign(this, { send, opened: null, followed: "", requests: 0 });
    $("browse").onclick = () => $("mission-file").click();
    $("mission-file").onchange = () => this.upload($("mission-file").files[0]);
    $("check").onclick = () => this.check();
    $("run").onclick = (event) => event.detail < 2 && this.run();
  }

  async list() {
    const { folder, names, limit, motion_limit } = await ask("missions").catch((error) => (toast(error.message), {}));
    if (!names) return;
    const entry = (name) => make("button", { className: "entry", onclick: () => this.open(name, { name }) }, make("b", {}, name));
    this.limit = Math.max(limit, motion_limit);
    fill($("mission-list"), names, () => names.map(entry));
    write($("mission-folder"), `${names.length ? "These are" : "There is none"} in ${folder}. A mission may have ${limit / 1024} KiB, and a motion ${motion_limit / 2 ** 20} MiB.`);
  }

  upload(file) {
    if (file) this.open(file.name, { name: file.name }, file.slice(0, this.limit + 1)); // enough to be refused
    $("mission-file").value = "";
  }

  async open(name, query, file) {
    const request = ++this.requests;
    this.display({ name, steps: [], on_failure: [] }, "Reading…");
    const opened = await ask(`missions?${new URLSearchParams(query)}`, file).catch((error) => error);
    if (request !== this.requests) return;
    if (opened instanceof Error) return this.say(opened.message, "bad");
    this.display(opened, "");
    if (!query.key) this.check();
  }

  display(opened, text) {
    const item = (step) => make("li", {}, step);
    const rescue = opened.on_failure.map(item);
    rescue[0]?.classList.add("on-failure");
    this.opened = opened;
    $("mission").hidden = false;
    $("mission-actions").hidden = !opened.key;
    $("steps").replaceChildren(...opened.steps.map(item), ...rescue);
    write($("mission-name"), opened.name);
    this.say(text);
    $("mission").scrollIntoView({ block: "nearest" });
  }

  check() {
    this.say(this.opened.steps.some((step) => step.startsWith("play ")) ? "Rehearsing…" : "Checking…");
    this.send("mission", { action: "check", key: this.opened.key });
  }

  run() {
    this.send("mission", { action: "run", key: this.opened.key });
    $("steps").scrollIntoView({ block: "nearest" });
  }

  checked({ key, problem }) {
    if (key === this.opened?.key && !$("check").disabled) this.say(problem || "Every step can be done", problem ? "bad" : "good");
  }

  say(text, look = "") {
    write($("mission-state"), text);
    $("mission-state").className = look;
  }

  show({ mission }) {
    if (mission?.key && mission.key !== this.followed) {
      this.followed = mission.key; // another page may have started it, or this one before a reload
      if (mission.key !== this.opened?.key && (mission.state === "running" || !this.opened)) this.open(mission.name, { key: mission.key });
    }
    const running = mission?.state === "running";
    $("run").disabled = running && Boolean(mission.key);
    $("check").disabled = running && mission.key === this.opened?.key;
    const shown = JSON.stringify([mission, this.opened?.key]);
    if (shown === this.shown) return;
    this.shown = shown;
    if (mission?.key && mission.key === this.opened?.key) this.follow(mission);
  }

  follow({ state, reason, step, failed }) {
    const count = this.opened.steps.length;
    [...$("steps").children].forEach((item, i) => {
      const skipped = step === null || i > step || (i > failed[0] && i < count);
      const ending = state === "stopped" ? "stopped" : "failed";
      item.dataset.step = skipped ? "" : failed.includes(i) ? ending : i === step && state === "running" ? "running" : "done";
    });
    const outcome = state === "running" ? "Running. Stop ends it, and so does driving" : `It ${state === "stopped" ? "was " : ""}${state}`;
    this.say([outcome, reason].filter(Boolean).join(": "), { succeeded: "good", failed: "bad" }[state]);
  }
}

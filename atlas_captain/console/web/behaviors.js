// The list of behaviors, by group. An athletic one asks before it starts.

import { $, fill, make, spaced, write } from "./dom.js";

const ATHLETIC = "Athletic";
const ASKING_TIME = 10000; // ms after which a question is withdrawn

export class Behaviors {
  /** `asking(name)` is told which behavior the question is about, or that there is none. */
  constructor(send, asking = () => {}) {
    // Not a dialog: that would lock the e-stop out, and a native one would hang the link.
    const [yes, no] = [make("button", { id: "confirm", className: "risky" }), make("button", { onclick: () => this.withdraw() }, "Cancel")];
    const warning = make("p", {}, "It cannot be stopped halfway. Is the floor clear all round, and is everybody well away?");
    Object.assign(this, { send, asking, yes, question: make("div", { id: "question", role: "alert" }, warning, make("div", { className: "row" }, no, yes)) });
  }

  /** The buttons stay as they are, so that a click is never lost to an update. */
  show({ behaviors }) {
    const entry = ([name, group], i, rows) => [
      ...(group === rows[i - 1]?.[1] ? [] : [make("h2", {}, group)]),
      make("button", { className: "entry", name, onclick: (event) => this.press(event.currentTarget, group) },
        make("b", {}, spaced(name)), make("span", { className: "state" }), make("small")),
    ];
    fill($("behaviors"), behaviors.map((row) => row.slice(0, 2)), (rows) => rows.flatMap(entry));
    $("behaviors").querySelectorAll(".entry").forEach((button, i) => {
      const [, , description, state, reason] = behaviors[i];
      if (button.dataset.state !== state) button.dataset.state = state;
      write(button.children[1], state);
      write(button.children[2], state === "refused" || state === "failed" ? reason : description);
    });
  }

  press(button, group) {
    const start = () => (this.withdraw(), this.send("start", { behavior: button.name }));
    if (group !== ATHLETIC) return start();
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.withdraw(), ASKING_TIME);
    write(this.yes, `Start ${spaced(button.name)}`);
    this.yes.onclick = (event) => event.detail < 2 && start(); // the list may scroll under a double click
    button.after(this.question);
    this.asking(button.name);
    this.question.scrollIntoView({ block: "nearest" });
  }

  withdraw() {
    this.question.remove();
    this.asking(null);
  }
}

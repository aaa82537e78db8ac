// A card for each load in sight, whose one button is the next step: approach, lift or set down.

import { $, fill, make, spaced, write } from "./dom.js";

export class Loads {
  constructor(send) {
    Object.assign(this, { send, loads: [] });
  }

  /** A button stays as it is while its distance changes, so that a click is never lost. */
  show(frame) {
    this.loads = frame.map?.loads ?? this.loads;
    const offers = offersFor(this.loads, frame);
    const card = ([label, type, behavior]) => {
      // The second half of a double click must not land on the next step's button.
      const button = make("button", { className: "on", onclick: (event) => event.detail < 2 && this.send(type, { behavior }) }, label);
      return make("div", { className: "card" }, make("span"), label ? button : "");
    };
    $("loads").hidden = !offers.length;
    fill($("loads"), offers.map(({ action }) => action), (actions) => actions.map(card));
    offers.forEach(({ text }, i) => write($("loads").children[i].firstChild, text));
  }
}

const CARRYING = { text: "Steer, or click the floor to go there", action: ["Set down", "start", "set_down"] };
const OVER_SUPPORT = { ...CARRYING, text: "If the load is over its table or rack" };

function offersFor(loads, { mission, mode, carries, paused, steers, stage, faults }) {
  if (paused) return [{ text: "To steer it again", action: ["Go on", "start", mode] }, OVER_SUPPORT];
  const isReady = steers || mode === "hold" || mode === "balance";
  if (!isReady || mission?.state === "running" || stage?.seconds || Object.keys(faults).length) return [];
  return carries ? [CARRYING] : loads.map((load) => offerFor(load, mode));
}

function offerFor({ behavior, distance, stances, in_place }, mode) {
  const name = `“${spaced(behavior)}”`, where = `Load for ${name}, ${distance.toFixed(1)} m away`;
  if (in_place && mode !== "hold") return { text: `In place for ${name}`, action: ["Lift", "start", behavior] };
  if (!stances.length) return { text: `${where}, with no room to stand`, action: [] };
  return { text: where, action: ["Approach", "approach", behavior] };
}

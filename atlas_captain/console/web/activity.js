// What the robot is busy with, over the 3D view: a mission, an outsider, a stage, a prompt, a recording.

import { $, fill, make, write } from "./dom.js";

const UNDER_WAY = ["starting", "running", "holding"];
const SOON = 10; // s of carrying that are left, from which it is a warning
const OUTCOME_TIME = 8; // s for which a mission's outcome stays

export class Activity {
  constructor() {
    $("dismiss").onclick = () => (this.dismissed = $("cut-short-text").textContent);
  }

  show({ time, mission, outsider, stage, prompt, episode }) {
    if (mission?.state === "running") this.missionUntil = time + OUTCOME_TIME;
    const rows = [
      time < this.missionUntil && mission && missionRow(mission),
      outsider && { text: outsider, look: "warning" },
      stage && stageRow(stage),
      UNDER_WAY.includes(prompt?.state) && { text: `“${prompt.text}”${prompt.reason && `: ${prompt.reason}`}` },
      episode.seconds !== null && { text: `Recording, ${Math.floor(episode.seconds)} s`, look: "recording" },
    ].filter(Boolean);
    const item = ({ text, look = "", value }) => make("li", { className: look }, text, value === undefined ? "" : make("progress", { value }));
    $("activity").hidden = !rows.length;
    fill($("activity"), rows, () => rows.map(item));
    if (!episode.notice) this.dismissed = "";
    $("cut-short").hidden = episode.notice === this.dismissed;
    write($("cut-short-text"), episode.notice);
  }
}

function missionRow({ key, name, state, doing, reason }) {
  if (state === "running") return { text: key ? `Mission ${name}: ${doing || "checking"}` : doing.startsWith("approach") ? "Walking to the load" : "Going to the goal" };
  const outcome = key ? `Mission ${name} ${state}` : state === "succeeded" ? "Arrived" : "Did not arrive";
  return { text: [outcome, reason].filter(Boolean).join(": "), look: { succeeded: "good", failed: "bad" }[state] };
}

function stageRow({ name, left, seconds, heat }) {
  if (seconds) return { text: `${name}, ${Math.ceil(left)} s left`, value: Number((1 - left / seconds).toFixed(2)) };
  if (typeof heat !== "number") return { text: name };
  return { text: `${name}: heat will end this in about ${heat} s`, look: heat <= SOON ? "warning" : "" };
}

// The review page.

import { $, make, spaced, toast, write } from "./dom.js";
import { estopByPost } from "./link.js";
import { Player } from "./player.js";

const CHECKED_AHEAD = 50; // episodes from the chosen one on, whose findings are counted in the list

const player = new Player();
let path, dataset, chosen, findings;

async function ask(address, body) {
  const answer = await fetch(address, body && { method: "POST", body: JSON.stringify(body) });
  if (!answer.ok) throw new Error(await answer.text());
  return answer.json();
}

const verdictOf = (episode) => (episode.rejected ? "rejected" : episode.accepted ? "accepted" : "");

async function open(name) {
  const address = `datasets/${encodeURIComponent(name)}`;
  [path, dataset, findings] = [address, await ask(address), new Map()];
  const row = ({ index }) =>
    make("button", { className: "behavior", onclick: () => choose(index) }, make("b"), make("span", { className: "state" }), make("small"));
  $("list").replaceChildren(make("div"));
  for (const episode of dataset.episodes) {
    $("list").firstChild.append(row(episode));
    list(episode.index);
  }
  tally();
  $("episode").hidden = !dataset.episodes.length;
  if (dataset.episodes.length) await choose(Math.max(dataset.episodes.findIndex((e) => !verdictOf(e)), 0));
}

function list(index) {
  const [episode, count] = [dataset.episodes[index], findings.get(index)?.length];
  const row = $("list").firstChild.children[index];
  const found = count === undefined ? [] : [count ? `⚠ ${count} found` : "clean"];
  row.dataset.state = verdictOf(episode);
  write(row.children[0], `${index} · ${episode.prompt}`);
  write(row.children[1], verdictOf(episode));
  write(row.children[2], [`${(episode.length / dataset.fps).toFixed(1)} s`, episode.outcome, ...found].join(" · "));
}

function tally() {
  const count = (verdict) => dataset.episodes.filter((episode) => verdictOf(episode) === verdict).length;
  write($("tally"), `${count("accepted")} accepted · ${count("rejected")} rejected · ${count("")} to review`);
}

async function choose(index) {
  const episode = (chosen = dataset.episodes[index]);
  $("list").querySelector(".chosen")?.classList.remove("chosen");
  $("list").firstChild.children[index].classList.add("chosen");
  write($("title"), `Episode ${index}`);
  write($("facts"), [episode.source, episode.labels.operator, `${episode.length} frames`].filter(Boolean).join(" · "));
  Object.assign($("label"), { value: episode.prompt, placeholder: episode.recorded_prompt });
  $("note").value = episode.note;
  $("findings").replaceChildren(make("p", {}, "Checking…"));
  player.load(`${path}/${index}`, dataset, episode.length);
  const columns = await ask(`${path}/${index}/columns`).catch(() => ({})); // the findings say why
  if (chosen === episode) player.offer(columns);
  for (const { index: next } of dataset.episodes.slice(index, index + CHECKED_AHEAD)) {
    const found = findings.get(next) ?? (await ask(`${path}/${next}/findings`));
    if (chosen !== episode) return;
    findings.set(next, found);
    list(next);
    if (next === index) showFindings(found);
  }
}

function showFindings(found) {
  const entry = ({ kind, detail, frame, feature }) =>
    make("button", { className: "behavior finding", onclick: () => (player.pause(), player.seek(Math.min(frame ?? 0, chosen.length - 1))) },
      make("b", {}, spaced(kind)), make("span", { className: "state" }, frame === null ? "" : `frame ${frame}`),
      make("small", {}, [feature, detail].filter(Boolean).join(": ")));
  $("findings").replaceChildren(...(found.length ? found.map(entry) : [make("p", {}, "Nothing was found.")]));
}

/** Only text that was edited is sent, so that it does not undo another reviewer's. */
async function decide(rejected) {
  const [episode, { episodes }] = [chosen, dataset];
  const [prompt, note] = [[$("label").value, episode.prompt], [$("note").value, episode.note]].map(([now, was]) => (now === was ? null : now));
  Object.assign(episode, await ask(`${path}/${episode.index}`, { rejected, prompt, note }));
  if (episodes !== dataset.episodes) return;
  list(episode.index);
  tally();
  if (rejected !== null && chosen === episode && episode.index + 1 < episodes.length) await choose(episode.index + 1);
}

addEventListener("unhandledrejection", (event) => toast(event.reason.message));
history.replaceState(null, "", location.pathname);
$("accept").onclick = () => decide(false);
$("reject").onclick = () => decide(true);
$("save").onclick = () => decide(null);
$("dataset").onchange = () => open($("dataset").value);
$("estop").onclick = estopByPost;
fetch("estop").then((answer) => ($("estop").hidden = !answer.ok));
ask("datasets").then((names) => {
  $("dataset").replaceChildren(...names.map((name) => new Option(name, name)));
  $("dataset").hidden = !names.length;
  return names.length && open(names[0]);
});

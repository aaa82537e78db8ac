// The review page.

import { $, ask, make, spaced, toast, write } from "./dom.js";
import { estopByPost } from "./link.js";
import { Player } from "./player.js";

const CHECKED_AHEAD = 50; // episodes from the chosen one on, whose findings are counted in the list
const FIRST_LOOK = 700; // ms

const player = new Player();
const drafts = new Map(); // by an episode's address, the text that is not saved yet
let path, dataset, chosen, findings, decided;
let sending = Promise.resolve();

const verdictOf = (episode) => (episode.rejected ? "rejected" : episode.accepted ? "accepted" : "");

async function open(name) {
  const address = `datasets/${encodeURIComponent(name)}`;
  [path, dataset, findings, decided] = [address, await ask(address), new Map(), []];
  offerUndo();
  const row = ({ index }) =>
    make("button", { className: "entry", onclick: () => choose(index) }, make("b"), make("span", { className: "state" }), make("small"));
  $("list").replaceChildren(make("div"));
  for (const episode of dataset.episodes) {
    $("list").firstChild.append(row(episode));
    episode.address = `${path}/${episode.index}`;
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
  write(row.children[2], [`${(episode.length / dataset.fps).toFixed(1)} s`, episode.labels.cut_short ? "cut short" : episode.outcome, ...found].join(" · "));
}

function tally() {
  const count = (verdict) => dataset.episodes.filter((episode) => verdictOf(episode) === verdict).length;
  write($("tally"), `${count("accepted")} accepted · ${count("rejected")} rejected · ${count("")} to review`);
}

async function choose(index) {
  if (chosen) saveText(chosen); // on a touch screen, a tap need not leave the text's box
  const episode = (chosen = dataset.episodes[index]);
  $("list").querySelector(".chosen")?.classList.remove("chosen");
  $("list").firstChild.children[index].classList.add("chosen");
  write($("title"), `Episode ${index}`);
  write($("facts"), [episode.source, episode.labels.operator, `${episode.length} frames`].filter(Boolean).join(" · "));
  const { prompt, note } = { ...episode, ...drafts.get(episode.address) };
  Object.assign($("label"), { value: prompt, placeholder: episode.recorded_prompt });
  $("note").value = note;
  $("cut-short").hidden = !episode.labels.cut_short;
  write($("cut-short"), `Cut short: ${episode.labels.cut_short}. It is trained on only if you accept it.`);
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
    make("button", { className: "entry finding", onclick: () => (player.pause(), player.seek(Math.min(frame ?? 0, chosen.length - 1))) },
      make("b", {}, spaced(kind)), make("span", { className: "state" }, frame === null ? "" : `frame ${frame}`),
      make("small", {}, [feature, detail].filter(Boolean).join(": ")));
  $("findings").replaceChildren(...(found.length ? found.map(entry) : [make("p", {}, "Nothing was found.")]));
}

/** Changes go out one after the other, so that none overtakes an earlier one. */
function change(episode, changes) {
  const send = async () => {
    Object.assign(episode, await ask(episode.address, JSON.stringify(changes), { keepalive: true }));
    if (dataset.episodes.includes(episode)) list(episode.index), tally();
  };
  return (sending = sending.then(send, send));
}

/** Only text that was edited is sent, so that it does not undo another reviewer's. */
async function saveText(episode) {
  const draft = drafts.get(episode.address);
  if (!draft) return;
  await change(episode, draft);
  if (drafts.get(episode.address) === draft) drafts.delete(episode.address);
}

const asChange = (verdict) => (verdict ? { rejected: verdict === "rejected" } : { undecided: true });

/** The buttons rest a moment after each verdict, or a double click would judge an unseen episode. */
async function decide(verdict) {
  const [episode, before] = [chosen, verdictOf(chosen)];
  $("verdict").disabled = true;
  try {
    await saveText(episode);
    await change(episode, asChange(verdict));
    decided.push([episode, before]);
    offerUndo();
    if (verdict && chosen === episode && episode.index + 1 < dataset.episodes.length) choose(episode.index + 1);
  } finally {
    setTimeout(() => ($("verdict").disabled = false), FIRST_LOOK);
  }
}

async function undo() {
  const [episode, before] = decided.pop();
  offerUndo();
  await change(episode, asChange(before));
  await choose(episode.index);
}

function offerUndo() {
  $("undo").hidden = !decided.length;
  write($("undo"), `Undo the verdict on episode ${decided.at(-1)?.[0].index}`);
}

addEventListener("unhandledrejection", (event) => toast(event.reason.message));
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
history.replaceState(null, "", location.pathname);
for (const [id, key] of [["label", "prompt"], ["note", "note"]]) {
  $(id).oninput = () => drafts.set(chosen.address, { ...drafts.get(chosen.address), [key]: $(id).value });
  $(id).onchange = () => saveText(chosen);
}
for (const [id, verdict] of [["accept", "accepted"], ["reject", "rejected"], ["undecide", ""]]) {
  $(id).onclick = (event) => event.detail < 2 && decide(verdict);
}
$("undo").onclick = (event) => event.detail < 2 && undo();
$("dataset").onchange = () => open($("dataset").value);
$("estop").onclick = estopByPost;
fetch("estop").then((answer) => ($("estop").hidden = !answer.ok));
ask("datasets").then((names) => {
  $("dataset").replaceChildren(...names.map((name) => new Option(name, name)));
  $("dataset").hidden = !names.length;
  return names.length && open(names[0]);
});

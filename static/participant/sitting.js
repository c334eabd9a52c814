// Runs a sitting: shows each page, saves its answer, and loads the next one meanwhile.

import { Player } from "../audio.js";
import { Memory, Presence, asBlob } from "./memory.js";
import { Refusal, loadSounds, persist } from "./network.js";
import { Screen, draw, messages } from "./screen.js";
import { guardAgainstDoubleTaps } from "./taps.js";

const LEAST_RATE = 32_000; // hertz; a Bluetooth headset in call mode has 8,000 to 24,000

const byId = (id) => document.getElementById(id);
const start = JSON.parse(byId("start").textContent);
const memory = new Memory(start.id, start.shared_device);
const presence = new Presence(start.id);
const player = new Player();
const troubles = { unsaved: 0, offline: 0 }; // requests that are failing now, the gravest first
const isUnsaved = () => document.body.classList.contains("unsaved");
const isUnacceptable = (refusal) => [413, 422].includes(refusal.status);

function tell(text) {
  const status = byId("status");
  if (status.textContent !== text) status.textContent = text;
}

/** A request whose failures show the message `kind`. A `quiet()` one keeps them to itself. */
function request(url, kind, { quiet = () => false, ...options } = {}) {
  let counted = false;
  const trouble = (failing) => {
    const counts = failing && !quiet();
    if (counts === counted) return;
    troubles[kind] += counts ? 1 : -1;
    counted = counts;
    tell(messages[Object.keys(troubles).find((name) => troubles[name])] ?? "");
  };
  return persist(url, { ...options, trouble });
}

const cached = {};

/** Resolves once the page can be shown. Its sounds may still be on their way. */
async function prepare(page, quiet) {
  const get = (url, options) => request(url, "offline", { quiet, ...options });
  const sounds = loadSounds(page.sounds, player, get);
  // A browser never retries a failed import, so first get the modules into its cache.
  const modules = page === start.page ? [] : (page.modules ?? []);
  await Promise.all(modules.map((url) => (cached[url] ??= get(url, { read: () => null }))));
  const [script, recorder] = await Promise.all([
    page.script && import(page.script),
    page.records_speech ? import("./recorder.js") : null,
  ]);
  return { page, sounds, script, recorder };
}

async function load(path, quiet) {
  return prepare(await request(`${start.address}/${path}`, "offline", { quiet }), quiet);
}

/** Load a page in the background. Its troubles are not shown until it is needed. */
function loadAhead(position, after) {
  let needed = false;
  const loading = after.then(() => load(`pages/${position}`, () => !needed)).catch(() => null);
  return () => {
    needed = true;
    return loading;
  };
}

/** Resolves to the server's receipt. Until then the answer survives a reload. */
async function save(page, { body, recording }) {
  document.body.classList.add("unsaved");
  memory.set("unsaved", { position: page.position, body, recording });
  try {
    if (recording) await saveRecording(page, recording);
    const headers = { "Content-Type": "application/json" };
    const options = { method: "POST", headers, body: JSON.stringify(body) };
    return await request(page.address, "unsaved", options);
  } finally {
    document.body.classList.remove("unsaved");
    memory.set("unsaved", undefined);
  }
}

async function saveRecording(page, recording) {
  const options = { method: "PUT", body: asBlob(recording), read: () => null, seconds: 60 };
  await request(`${page.address}/recording`, "unsaved", options).catch((error) => {
    if (error.status === 409) return; // answered elsewhere, as the receipt will say
    throw isUnacceptable(error) ? new Refusal(error.status, messages.unrecorded) : error;
  });
}

/** Show a page until its answer is stored. */
async function answer(screen, page) {
  for (;;) {
    const submission = await Promise.race([screen.submission(), screen.ready.then(never)]);
    if (page.kind === "volume") memory.set("decibels", submission.body.answer.decibels);
    if (page.position === undefined) return null;
    submission.body.decibels = memory.get("decibels");
    try {
      return await save(page, submission);
    } catch (error) {
      if (!isUnacceptable(error)) throw error;
      screen.reopen(error.message || messages.failed);
    }
  }
}

const never = () => new Promise(() => {});

async function show(prepared) {
  const { page } = prepared;
  const screen = new Screen(prepared, player, memory);
  const ahead = page.upcoming ? loadAhead(page.upcoming, screen.ready) : null;
  try {
    const receipt = await answer(screen, page);
    screen.finish();
    return { receipt, ahead };
  } finally {
    screen.close();
  }
}

/** Show one of the document's own questions. Resolves when the participant chooses to carry on. */
function ask(kind) {
  const question = draw({ kind, html: byId(kind).innerHTML });
  return new Promise((resolve) => (question.querySelector("[data-carry-on]").onclick = resolve));
}

/** A sitting found in a new tab may have been left there by someone else. */
async function ensureOwner() {
  if (!presence.known && start.entry === "lab") await ask("whose");
  else if (!presence.known && start.page.position > 0) byId("resumed")?.removeAttribute("hidden");
  presence.known = true;
  byId("own").hidden = false;
}

/** Whoever cannot mend a narrow-band device after trying may go on, and is flagged in the report. */
async function ensureBandwidth() {
  player.checkDevice();
  if (player.sampleRate >= LEAST_RATE || memory.get("narrow") === "accepted") return;
  const accepted = ask("narrow");
  document.querySelector("main [data-carry-on]").hidden = !memory.get("narrow");
  document.querySelector("main [data-check]").onclick = () => {
    memory.set("narrow", "checked");
    location.reload(); // for a context at the device's new rate, and sounds decoded for it
  };
  await accepted;
  memory.set("narrow", "accepted");
}

/** No sound plays on a device until the volume has been set on it. */
async function ensureVolume(page) {
  if (page.kind === "volume" || !start.set_volume) return;
  if (memory.get("decibels") === undefined) await show(await load("volume"));
  player.setVolume(memory.get("decibels"));
}

async function firstPage() {
  const left = memory.get("unsaved");
  if (!left || left.position !== start.page.position) return prepare(start.page);
  await save(start.page, left).catch(() => {}); // if it is refused, the page is shown again
  return load("page");
}

async function run() {
  await ensureOwner();
  let prepared = await firstPage();
  while (prepared.page.kind !== "closing") {
    if (Object.keys(prepared.page.sounds).length) {
      await ensureBandwidth();
      await ensureVolume(prepared.page);
    }
    const { receipt, ahead } = await show(prepared);
    const foreseen = !receipt.ended && receipt.position === prepared.page.upcoming;
    prepared = (foreseen && (await ahead())) || (await load("page"));
    byId("resumed")?.remove();
    tell(receipt.stored ? "" : messages.elsewhere);
    if (!receipt.stored) addEventListener("click", () => tell(""), { once: true });
  }
  memory.forget();
  draw(prepared.page);
}

/** The sitting has moved on, or the study has closed: its own address says which, and what to do. */
function followRefusal(refusal) {
  const [{ type }] = performance.getEntriesByType("navigation");
  const wouldLoop = type === "reload" && performance.now() < 2000;
  if (wouldLoop) tell(refusal.message);
  else location.reload();
}

addEventListener("beforeunload", (event) => isUnsaved() && event.preventDefault());
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("click", ({ target }) => {
  byId(target.closest("[data-opens]")?.dataset.opens)?.showModal();
  target.closest("[data-closes]")?.closest("dialog").close();
});
addEventListener("submit", ({ target }) => {
  if (!target.matches("[data-forgets]")) return;
  document.body.classList.remove("unsaved");
  presence.known = false;
  memory.forget();
});

history.replaceState(null, "", start.address); // an open link shows whichever sitting is the latest
guardAgainstDoubleTaps();
player.watch();
run().catch((error) => {
  if (error instanceof Refusal) return followRefusal(error);
  tell(messages.failed);
  throw error;
});

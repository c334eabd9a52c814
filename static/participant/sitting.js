// Runs a sitting: shows each page, saves its answer, and loads the next one meanwhile.

import { Player } from "../audio.js";
import { Memory } from "./memory.js";
import { Refusal, persist } from "./network.js";
import { Screen, draw, messages } from "./screen.js";

const start = JSON.parse(document.getElementById("start").textContent);
const memory = new Memory(start.id, start.shared_device);
const player = new Player();
const troubles = { unsaved: 0, offline: 0 }; // requests that are failing now, the gravest first
let unsaved = false;

function tell(text) {
  const status = document.getElementById("status");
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

/** A promise of each decoded sound. Two load at a time, target first, so listening starts sooner. */
function loadSounds(urls, quiet) {
  const options = { read: (reply) => reply.arrayBuffer(), seconds: 60, quiet };
  const slots = Object.keys(urls).sort((a, b) => (b === "target") - (a === "target"));
  const lanes = [Promise.resolve(), Promise.resolve()];
  const load = (slot, index) => {
    const lane = index % lanes.length;
    lanes[lane] = lanes[lane].then(() => request(urls[slot], "offline", options));
    const sound = lanes[lane].then((wav) => player.decode(wav));
    sound.catch(() => {}); // raised again if the page is ever shown
    return [slot, sound];
  };
  return Object.fromEntries(slots.map(load));
}

/** Resolves once the page can be shown. Its sounds may still be on their way. */
async function prepare(page, quiet) {
  const sounds = loadSounds(page.sounds, quiet);
  const [script, recorder] = await Promise.all([
    page.script && importModule(page.script, quiet),
    page.records_speech && importModule("./recorder.js", quiet),
  ]);
  return { page, sounds, script: script || null, recorder: recorder || null };
}

const cached = {};

/** A browser never retries a failed import, so first get the module and its own into its cache. */
async function importModule(address, quiet) {
  const cache = (url) => (cached[url] ??= fetchWithImports(url));
  async function fetchWithImports(url) {
    const source = await request(url, "offline", { read: (reply) => reply.text(), quiet });
    const imports = [...source.matchAll(/^import .*"(.+)";$/gm)];
    await Promise.all(imports.map(([, path]) => cache(new URL(path, url))));
  }
  await cache(new URL(address, import.meta.url));
  return import(address);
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
  unsaved = true;
  memory.set("unsaved", { position: page.position, body, recording });
  try {
    if (recording) await saveRecording(page, recording);
    const headers = { "Content-Type": "application/json" };
    const options = { method: "POST", headers, body: JSON.stringify(body) };
    return await request(page.address, "unsaved", options);
  } finally {
    unsaved = false;
    memory.set("unsaved", undefined);
  }
}

async function saveRecording(page, { type, base64 }) {
  const body = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  const headers = { "Content-Type": type };
  const options = { method: "PUT", headers, body, read: () => null, seconds: 60 };
  await request(`${page.address}/recording`, "unsaved", options).catch((error) => {
    if (error.status !== 409) throw error; // answered elsewhere, as the receipt will say
  });
}

/** Show a page until its answer is stored. */
async function answer(screen, page) {
  for (;;) {
    const submission = await Promise.race([screen.submission(), screen.ready.then(never)]);
    if (page.kind === "volume") memory.set("decibels", submission.body.answer.decibels);
    if (page.position === undefined) return null;
    try {
      return await save(page, submission);
    } catch (error) {
      if (![413, 422].includes(error.status)) throw error;
      screen.reopen(error.message);
    }
  }
}

const never = () => new Promise(() => {});

async function show(prepared) {
  const { page } = prepared;
  const screen = new Screen(prepared, player);
  const ahead = page.upcoming ? loadAhead(page.upcoming, screen.ready) : null;
  try {
    return { receipt: await answer(screen, page), ahead };
  } finally {
    screen.close();
  }
}

/** No sound plays on a device until the volume has been set on it. */
async function ensureVolume(page) {
  const plays = Object.keys(page.sounds).length > 0 && page.kind !== "volume";
  if (!plays || !start.set_volume) return;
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
  let prepared = await firstPage();
  while (prepared.page.kind !== "closing") {
    await ensureVolume(prepared.page);
    const { receipt, ahead } = await show(prepared);
    const foreseen = !receipt.ended && receipt.position === prepared.page.upcoming;
    prepared = (foreseen && (await ahead())) || (await load("page"));
    tell(receipt.stored ? "" : messages.elsewhere);
    if (!receipt.stored) addEventListener("click", () => tell(""), { once: true });
  }
  memory.forget();
  draw(prepared.page);
}

addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
addEventListener("pageshow", (event) => event.persisted && location.reload());
addEventListener("click", ({ target }) => {
  document.getElementById(target.closest("[data-opens]")?.dataset.opens)?.showModal();
});
addEventListener("submit", ({ target, submitter }) => {
  if (!target.matches("[data-forgets]") || submitter?.formMethod === "dialog") return;
  unsaved = false;
  memory.forget();
});

run().catch((error) => {
  tell(error instanceof Refusal ? error.message : messages.failed);
  if (!(error instanceof Refusal)) throw error;
});

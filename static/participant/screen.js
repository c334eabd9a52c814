// One page on the screen, from showing it until it has a complete answer.
//
// A kind of page may have a script, whose default export is
//
//   (form, { view, deck, player, draft, signal }) => ({ answer(button), complete?(), draft?() })
//
// `answer` gives the JSON that its step checks. A page is complete when its required fields are
// filled and `complete` agrees. Named fields survive a reload by themselves, and whatever `draft()`
// returns comes back as `draft`. A script fires "input" on the form when something other than a
// field changes. `signal` aborts as the page goes.

import { Deck } from "./deck.js";
import { markMissing, readFields, restoreFields, wanting, wellFormed } from "./fields.js";

export const messages = JSON.parse(document.getElementById("messages").textContent);

const main = document.getElementById("main");
const progress = document.getElementById("progress");

export function draw(page) {
  main.innerHTML = page.html; // rendered and escaped by the server
  main.dataset.kind = page.kind;
  main.dataset.position = page.position ?? "";
  if (page.progress !== undefined) progress.value = page.progress;
  fit();
  scrollTo(0, 0);
  main.querySelector("h1").focus({ preventScroll: true });
  return main.firstElementChild;
}

/** What only measuring can tell: which `[data-fit]` are `.tight` for room, and the top bar's height. */
function fit() {
  const elements = [...main.querySelectorAll("[data-fit]")];
  for (const element of elements) element.classList.remove("tight");
  const overflows = (element) => element.scrollWidth > element.clientWidth + 1;
  const tooWide = elements.filter((each) => [each, ...each.querySelectorAll("span")].some(overflows));
  for (const element of tooWide) element.classList.add("tight");
  const height = main.querySelector(".transport")?.offsetHeight ?? 0;
  document.documentElement.style.setProperty("--transport", `${height}px`);
}

// The progress bar changes size with both the window and the text.
new ResizeObserver(() => requestAnimationFrame(fit)).observe(progress);

export class Screen {
  #form;
  #deck;
  #task;
  #recorder;
  #player;
  #draft;
  #take;
  #leaving = new AbortController();
  #shownAt;
  #saving = false;
  #refused = false; // once going on has been refused, what is missing stays marked
  #warning = ""; // shown in place of any advice until the participant acts on it

  constructor({ page, script, recorder, sounds }, player, memory) {
    const { signal } = this.#leaving;
    this.#draft = memory.forPage("draft", page);
    this.#take = memory.forPage("take", page);
    const draft = this.#draft.get() ?? {};
    this.#shownAt = performance.now() - 1000 * (draft.seconds ?? 0);
    this.#player = player;
    this.#form = draw(page);
    this.#deck = new Deck(this.#form, { page, player, sounds, earlier: draft.listening, signal });
    const context = { view: page.view, deck: this.#deck, player, draft: draft.task, signal };
    this.#task = script?.default(this.#form, context) ?? { answer: () => ({}) };
    this.#recorder = recorder?.default(this.#form, context, this.#take);
    restoreFields(this.#form, draft.fields);
    this.ready = this.#deck.ready;
    this.#listen(signal);
    this.#advise();
  }

  #listen(signal) {
    this.#deck.addEventListener("change", () => this.#advise(this.#deck.playing ? "" : this.#warning));
    this.#deck.addEventListener("silent", () => this.#advise(messages.silent));
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#form.addEventListener("input", () => {
      this.#keepDraft();
      this.#advise();
      if (this.#refused) markMissing(this.#form, wanting(this.#form));
    });
    addEventListener("pagehide", () => this.#keepDraft(), { signal });
    document.addEventListener("visibilitychange", () => this.#keepDraft(), { signal });
  }

  /** Resolves when the participant goes on with a complete answer, and freezes the page. */
  async submission() {
    const button = await this.#submitted();
    const answer = this.#task.answer(button);
    const { comment } = this.#form.elements;
    if (comment) answer.comment = wellFormed(comment.value);
    this.#deck.stop();
    this.#freeze(true);
    const recording = await this.#recorder?.take();
    if (recording) answer.spoken = true;
    const body = {
      answer,
      listening: this.#deck.listening,
      response_seconds: this.#seconds,
      sample_rate: this.#player.sampleRate,
    };
    return { body, recording };
  }

  /** Give the page back, as it was, with the reason why its answer was not taken. */
  reopen(reason) {
    this.#freeze(false);
    this.#advise(reason);
  }

  /** The answer is stored, so its draft can go. */
  finish() {
    this.#draft.set(null);
    this.#take.set(null);
  }

  close() {
    this.#leaving.abort();
  }

  get #seconds() {
    return Math.round(performance.now() - this.#shownAt) / 1000;
  }

  #keepDraft() {
    const [fields, task] = [readFields(this.#form), this.#task.draft?.()];
    this.#draft.set({ fields, task, listening: this.#deck.listening, seconds: this.#seconds });
  }

  #submitted() {
    return new Promise((resolve) => {
      this.#form.onclick = ({ target }) => {
        const button = target.closest("[data-submit], [data-answers]");
        if (!button) return;
        button.closest("dialog")?.close();
        if (!this.#lacking()) return resolve(button);
        this.#say(this.#lacking(), true);
        if (!this.#deck.owed) this.#pointOutMissing();
      };
    });
  }

  #pointOutMissing() {
    const fields = wanting(this.#form);
    this.#refused = true;
    markMissing(this.#form, fields);
    fields[0]?.focus({ preventScroll: true });
    fields[0]?.closest(".missing").scrollIntoView({ block: "nearest" });
  }

  #lacking() {
    if (this.#deck.owed) return messages[this.#deck.owed];
    const isComplete = !wanting(this.#form).length && (this.#task.complete?.() ?? true);
    return isComplete ? "" : this.#form.dataset.incomplete;
  }

  #advise(warning = "") {
    this.#warning = warning;
    const lacking = this.#saving ? messages.saving : this.#lacking();
    this.#form.querySelector("[data-submit]").setAttribute("aria-disabled", Boolean(lacking));
    const text = warning || lacking;
    if (this.#form.querySelector("#hint").textContent !== text) this.#say(text, Boolean(warning));
    const hidden = this.#deck.owed !== "loading";
    Object.assign(this.#form.querySelector(".arriving"), { hidden, value: this.#deck.arrived });
  }

  #say(text, urgent) {
    const hint = this.#form.querySelector("#hint");
    hint.textContent = text;
    hint.classList.toggle("error", urgent);
  }

  #freeze(saving) {
    this.#saving = saving;
    this.#form.toggleAttribute("inert", saving);
    this.#advise();
  }
}

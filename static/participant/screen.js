// One page on the screen, from showing it until it has a complete answer.
//
// A kind of page may have a script whose default export is `(form, { view, deck, player, signal })`
// and returns `{ answer(submitter), complete?() }`. `answer` gives the JSON that its step checks.
// A page is complete when its fields are valid and `complete`, if there is one, agrees. A script
// fires "input" on the form when something else changes; `signal` aborts as the page goes.

import { Deck } from "./deck.js";

export const messages = JSON.parse(document.getElementById("messages").textContent);

export function draw(page) {
  const main = document.getElementById("main");
  main.innerHTML = page.html; // rendered and escaped by the server
  main.dataset.kind = page.kind;
  main.dataset.position = page.position ?? "";
  if (page.progress !== undefined) document.getElementById("progress").value = page.progress;
  scrollTo(0, 0);
  main.querySelector("h1").focus({ preventScroll: true });
  return main.firstElementChild;
}

export class Screen {
  #form;
  #deck;
  #task;
  #recorder;
  #player;
  #leaving = new AbortController();
  #shownAt = performance.now();
  #saving = false;

  constructor({ page, script, recorder, sounds }, player) {
    const { signal } = this.#leaving;
    this.#player = player;
    this.#form = draw(page);
    this.#deck = new Deck(this.#form, page, player, sounds, signal);
    const context = { view: page.view, deck: this.#deck, player, signal };
    this.#task = script?.default(this.#form, context) ?? { answer: () => ({}) };
    this.#recorder = recorder?.default(this.#form, context);
    this.ready = this.#deck.ready;
    this.#deck.addEventListener("change", () => this.#advise());
    this.#deck.addEventListener("silent", () => this.#say(messages.silent, true));
    this.#form.addEventListener("input", () => this.#advise());
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#advise();
  }

  /** Resolves when the participant goes on with a complete answer, and freezes the page. */
  async submission() {
    const submitter = await this.#submitted();
    const answer = this.#task.answer(submitter);
    const { comment } = this.#form.elements;
    if (comment) answer.comment = wellFormed(comment.value);
    this.#deck.stop();
    this.#freeze(true);
    const recording = await this.#recorder?.take();
    if (recording) answer.spoken = true;
    const body = {
      answer,
      listening: this.#deck.listening,
      response_seconds: Math.round(performance.now() - this.#shownAt) / 1000,
      sample_rate: this.#player.context.sampleRate,
    };
    return { body, recording };
  }

  /** Give the page back, as it was, with the reason why its answer was not taken. */
  reopen(reason) {
    this.#freeze(false);
    this.#say(reason, true);
  }

  close() {
    this.#leaving.abort();
  }

  #submitted() {
    return new Promise((resolve) => {
      this.#form.onsubmit = ({ submitter }) => {
        const lacking = this.#lacking();
        if (!lacking) return resolve(submitter);
        this.#say(lacking, true);
        this.#form.reportValidity();
      };
      // The second click of a double click must not answer the page that follows.
      this.#form.querySelector(".onward").onclick = (event) => {
        if (event.detail > 1 && performance.now() - this.#shownAt < 500) event.preventDefault();
      };
    });
  }

  #lacking() {
    if (this.#deck.owed) return messages[this.#deck.owed];
    const valid = [...this.#form.elements].every((field) => field.validity.valid);
    return valid && (this.#task.complete?.() ?? true) ? "" : this.#form.dataset.incomplete;
  }

  #advise() {
    const lacking = this.#saving ? messages.saving : this.#lacking();
    this.#form.querySelector("[data-submit]").setAttribute("aria-disabled", Boolean(lacking));
    if (this.#form.querySelector("#hint").textContent !== lacking) this.#say(lacking, false);
  }

  #say(text, urgent) {
    const hint = this.#form.querySelector("#hint");
    hint.textContent = text;
    hint.classList.toggle("error", urgent);
  }

  #freeze(saving) {
    this.#form.inert = this.#saving = saving;
    this.#advise();
  }
}

/** Typed text without what JSON or a database cannot hold: null characters and half an emoji. */
export function wellFormed(text) {
  return text.replace(/[\0\p{Surrogate}]/gu, "");
}

// A page's sounds: its play buttons and keys, and the tally of what has been heard.

const GAP = 250; // milliseconds between the sounds of a sequence
const TICK = 100; // milliseconds between updates of what is loading or playing

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/**
 * Brings `[data-play=SLOT]`, `[data-in-turn]` and `[data-stop]` buttons to life.
 * Fires "change" when a sound starts or stops, and "silent" if the browser will not play.
 */
export class Deck extends EventTarget {
  buffers = {}; // decoded sounds by slot; all are here once `ready`
  playing = null; // the slot that is sounding
  voice = null; // its Voice, which knows its position
  region = null; // [from, to] in seconds, for a method that plays only that much
  #plays = {}; // by slot, the voices of each play: changing the loop replaces a play's voice
  #earlier; // the tally from before a reload
  #sounds;
  #request = 0; // counts up to call off a sequence, or a play that is waiting for the browser
  #buttons;
  #page;
  #player;

  /** `sounds` has, by slot, the promise of a `buffer` and the `share` of it that has arrived. */
  constructor(form, { page, player, sounds, earlier = {}, signal }) {
    super();
    this.#page = page;
    this.#player = player;
    this.#sounds = sounds;
    this.#earlier = earlier;
    this.playback = { ...page.playback };
    this.#buttons = [...form.querySelectorAll("[data-play]")];
    const arrivals = Object.entries(sounds).map(async ([slot, sound]) => {
      this.buffers[slot] = await sound.buffer;
      this.#changed();
    });
    this.ready = Promise.all(arrivals);
    this.#changed();
    this.#listen(form, signal);
  }

  play(slot) {
    return this.#sound(slot, ++this.#request, this.playback);
  }

  /** Make a change of `region` or `playback` heard at once. That is not another play. */
  adjust() {
    if (this.playing) this.#sound(this.playing, ++this.#request, this.playback, true);
  }

  /** Play each sound once, from its start, until anything else is played or stopped. */
  async playInTurn(slots) {
    const request = ++this.#request;
    await this.ready.catch(() => {}); // the page reports failure
    for (const slot of slots) {
      if (request !== this.#request) return;
      await (await this.#sound(slot, request, {}))?.ended;
      await new Promise((resolve) => setTimeout(resolve, GAP));
    }
  }

  stop() {
    this.#request++;
    this.#player.stop();
    this.#now(null, null);
  }

  /** The length that all the sounds being compared are given, so that none is told by its own. */
  get duration() {
    return Math.max(...this.#durations);
  }

  get shortest() {
    return Math.min(...this.#durations);
  }

  get #durations() {
    return this.#page.compared.map((slot) => this.buffers[slot]?.duration ?? 0);
  }

  /** The share of the page's sounds that has arrived. */
  get arrived() {
    const shares = Object.values(this.#sounds).map((sound) => sound.share);
    return shares.length ? sum(shares) / shares.length : 1;
  }

  /** Plays and seconds for each sound that has been heard. */
  get listening() {
    const tallies = Object.keys(this.#sounds).map((slot) => [slot, this.#tally(slot)]);
    return Object.fromEntries(tallies.filter(([, { plays }]) => plays));
  }

  /** The name of the message that says what listening is still owed, if any is. */
  get owed() {
    if (this.#loading) return "loading";
    const slots = Object.keys(this.#page.must_hear);
    if (slots.some((slot) => !this.#tally(slot).plays)) return "unheard";
    return slots.every((slot) => this.#heard(slot)) ? null : "brief";
  }

  get #loading() {
    return Object.keys(this.#sounds).some((slot) => !this.buffers[slot]);
  }

  /** A press that made no sound is not a play. */
  #tally(slot) {
    const { plays = 0, seconds = 0 } = this.#earlier[slot] ?? {};
    const lengths = (this.#plays[slot] ?? []).map((voices) => sum(voices.map((v) => v.seconds)));
    const sounded = lengths.filter((length) => length >= 0.001);
    const total = Math.round(1000 * (seconds + sum(sounded))) / 1000;
    return { plays: plays + sounded.length, seconds: total };
  }

  #heard(slot) {
    const { plays, seconds } = this.#tally(slot);
    return plays > 0 && seconds >= (this.#page.must_hear[slot] ?? 0);
  }

  async #sound(slot, request, { loop, keep_position: keepPosition }, continues = false) {
    if (!this.buffers[slot]) return null;
    const awake = await this.#player.wake();
    if (request !== this.#request) return null;
    if (!awake) {
      this.stop();
      this.dispatchEvent(new Event("silent"));
      return null;
    }
    const { region, duration } = this.#page.compared.includes(slot) ? this : {};
    const voice = this.#player.play(this.buffers[slot], { loop, keepPosition, region, duration });
    if (continues) this.#plays[slot].at(-1).push(voice);
    else (this.#plays[slot] ??= []).push([voice]);
    voice.ended.then(() => (this.voice === voice ? this.#now(null, null) : this.#changed()));
    this.#now(slot, voice);
    return voice;
  }

  #now(slot, voice) {
    this.playing = slot;
    this.voice = voice;
    this.#changed();
  }

  #changed() {
    for (const button of this.#buttons) {
      const slot = button.dataset.play;
      button.disabled = !this.buffers[slot];
      button.style.setProperty("--arrived", this.#sounds[slot]?.share ?? 0);
      button.classList.toggle("heard", this.#heard(slot));
      if (slot === this.playing) button.setAttribute("aria-current", "true");
      else button.removeAttribute("aria-current");
    }
    this.dispatchEvent(new Event("change"));
  }

  #listen(form, signal) {
    const on = (target, type, handler) => target.addEventListener(type, handler, { signal });
    const slotOf = (event) => event.target.closest?.("[data-play]")?.dataset.play;
    let held = null; // the pointer or key that keeps a sound going
    const press = (slot, by) => {
      held = this.playback.hold ? by : null;
      this.play(slot);
    };
    const release = (by) => {
      if (held !== by) return;
      held = null;
      this.#player.wake(); // a touch counts as a gesture only as it ends
      this.stop();
    };

    on(form, "click", (event) => {
      if (event.target.closest("[data-stop]")) this.stop();
      else if (event.target.closest("[data-in-turn]")) this.playInTurn(this.#page.compared);
      // A click without a press comes from assistive technology, which cannot hold.
      else if (slotOf(event) && (!this.playback.hold || event.detail === 0)) this.play(slotOf(event));
    });
    on(form, "pointerdown", (event) => {
      if (this.playback.hold && slotOf(event)) press(slotOf(event), event.pointerId);
    });
    on(form, "contextmenu", (event) => held !== null && event.preventDefault());
    on(window, "pointerup", (event) => release(event.pointerId));
    on(window, "pointercancel", (event) => release(event.pointerId));
    on(window, "blur", () => held !== null && release(held));
    on(document, "keyup", (event) => release(event.code));
    on(document, "keydown", (event) => {
      if (event.key === "Escape") this.stop();
      const pressesButton = this.playback.hold && [" ", "Enter"].includes(event.key);
      const slot = pressesButton ? slotOf(event) : this.#slotOfKey(event);
      if (!slot) return;
      event.preventDefault();
      if (!event.repeat) press(slot, event.code);
    });
    on(document, "visibilitychange", () => document.hidden && this.stop());
    on(this.#player, "interrupted", () => this.stop());
    on(this.#player, "renewed", () => this.adjust());

    const ticking = setInterval(() => (this.playing || this.#loading) && this.#changed(), TICK);
    signal.addEventListener("abort", () => {
      clearInterval(ticking);
      this.stop();
    });
  }

  /** 0 is the target and 1 is sound A. A button's `data-key`, or else its letter, works too. */
  #slotOfKey(event) {
    const typing = event.target.matches?.("textarea, select, input:not([type=radio], [type=range])");
    if (typing || event.ctrlKey || event.metaKey || event.altKey) return null;
    if (document.querySelector("dialog[open]")) return null;
    // By place, since some keyboards need Shift for their digits.
    const digit = /^Digit(\d)$/.exec(event.code)?.[1] ?? /^\d$/.exec(event.key)?.[0];
    if (digit) return ["target", ..."ABCDEFGHI"][digit];
    const named = ({ dataset }) => (dataset.key ?? dataset.play) === event.key.toUpperCase();
    return this.#buttons.find(named)?.dataset.play;
  }
}

// A slider for each sound. An untouched one has no score, and only the slider of the sound played
// last will move, so that nobody rates one sound while hearing another.

import { clamp, followPointer, stepsOf } from "./sliding.js";

export function sliders(form, { deck, draft = {} }) {
  const rows = [...form.querySelectorAll(".rating")];
  const ratings = {};
  let active = null;
  // The experimenter's own labels can be any number.
  form.querySelectorAll(".own .legend > *").forEach((label, index) => {
    label.style.gridColumn = index + 1;
    label.closest(".own").style.setProperty("--intervals", index + 1);
  });

  function activate(slot) {
    active = slot;
    for (const row of rows) {
      const input = row.querySelector("input");
      const mine = row.dataset.slot === slot;
      row.classList.toggle("active", mine);
      input.setAttribute("aria-disabled", !mine);
      // After a number key, the arrow keys rate the sound that it played.
      if (mine && !row.contains(document.activeElement)) input.focus();
    }
  }

  for (const row of rows) {
    const { slot } = row.dataset;
    const input = row.querySelector("input");
    const [low, high, step] = [input.min, input.max, input.step].map(Number);
    const middle = input.valueAsNumber;
    const unrated = input.getAttribute("aria-valuetext");

    /** Whether the slider may move. Reaching for one that may not plays its sound instead. */
    const ready = () => {
      if (active !== slot && !deck.playback.hold) deck.play(slot);
      return active === slot;
    };
    /** With no value, the sound is unrated again. */
    const set = (value) => {
      input.value = clamp(value ?? middle, low, high); // which rounds it to a step
      if (value === undefined) delete ratings[slot];
      else ratings[slot] = input.valueAsNumber;
      input.setCustomValidity(slot in ratings ? "" : unrated);
      if (slot in ratings) show(row, ratings[slot], (ratings[slot] - low) / (high - low), step);
      else clear(row, unrated);
      form.dispatchEvent(new Event("input"));
    };
    const point = (share) => active === slot && set(low + share * (high - low));

    followPointer(row.querySelector(".slider"), row.querySelector(".track"), () => {
      if (active !== slot) return { end: ready };
      const before = ratings[slot];
      const end = () => input.focus({ preventScroll: true });
      return { move: point, tap: point, undo: () => set(before), end };
    });
    row.addEventListener("keydown", (event) => {
      const steps = stepsOf(event);
      if (steps && ready()) set(input.valueAsNumber + steps * step);
    });
    // Assistive technology moves the input itself.
    input.addEventListener("input", () => {
      if (ready()) set(input.valueAsNumber);
      else input.value = ratings[slot] ?? middle;
    });
    set(draft[slot]);
  }
  activate(null);
  deck.addEventListener("change", () => {
    if (deck.playing && deck.playing !== active) activate(deck.playing);
  });

  return { answer: () => ({ ratings }), draft: () => ratings };
}

function clear(row, said) {
  row.classList.remove("rated");
  row.querySelector(".score").textContent = "–";
  row.querySelector("input").setAttribute("aria-valuetext", said);
}

function show(row, rating, share, step) {
  const { lang } = document.documentElement;
  const score = rating.toLocaleString(lang, { minimumFractionDigits: step < 1 ? 1 : 0 });
  const labels = row.closest(".ratings").querySelector(".legend").children;
  // A label either names a band of the scale or stands at a point of it.
  const place = row.closest(".bands")
    ? Math.min(Math.floor(share * labels.length), labels.length - 1)
    : Math.round(share * (labels.length - 1));
  row.classList.add("rated");
  row.style.setProperty("--share", share);
  row.querySelector(".score").textContent = score;
  row.querySelector("input").setAttribute("aria-valuetext", `${score}, ${labels[place].textContent}`);
}

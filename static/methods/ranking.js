// Ranking by dragging, tapping or keyboard. Nothing starts ranked.

const DRAG_THRESHOLD = 8; // pixels; anything less is a tap
const SCROLL_MARGIN = 48;

export default function mount(form, { deck, signal }) {
  const sounds = [...form.querySelectorAll(".sound")];
  const rungs = [...form.querySelectorAll(".ranks > li")];
  const playOrder = form.querySelector("[data-play-order]");
  const ranks = rungs.map(() => null); // the sound at each rank
  const order = () => ranks.filter(Boolean).map((sound) => sound.dataset.slot);

  /** Give a sound a rank, or with -1 none. Sounds in its way shift towards the nearest gap. */
  function place(sound, rank) {
    const from = ranks.indexOf(sound);
    if (from >= 0) ranks[from] = null;
    if (rank >= 0) {
      const gaps = ranks.flatMap((held, index) => (held ? [] : [index]));
      // A tie goes to the gap that the sound left, so that moving by one is a swap.
      const cost = (gap) => Math.abs(gap - rank) - (gap === from ? 0.5 : gap > rank ? 0.25 : 0);
      ranks.splice(gaps.sort((a, b) => cost(a) - cost(b))[0], 1);
      ranks.splice(rank, 0, sound);
    }
    redraw();
    const said = rank < 0 ? sound.dataset.unranked : sound.dataset.ranked.replace("#", rank + 1);
    form.querySelector("[data-announce]").textContent = said;
  }

  function redraw() {
    const focused = document.activeElement;
    for (const sound of sounds) {
      const rank = ranks.indexOf(sound);
      const home = form.querySelector(`[data-home="${sound.dataset.slot}"]`);
      const parent = rank < 0 ? home : rungs[rank].querySelector(".place");
      if (sound.parentElement !== parent) parent.append(sound);
      tool(sound, "up").setAttribute("aria-disabled", rank === 0);
      tool(sound, "down").setAttribute("aria-disabled", rank === ranks.length - 1);
    }
    focused?.focus({ preventScroll: true }); // moving an element drops its focus
    playOrder.disabled = order().length === 0;
    form.dispatchEvent(new Event("input"));
  }

  function move(sound, how) {
    const rank = ranks.indexOf(sound);
    if (how === "add" && rank < 0) place(sound, ranks.indexOf(null));
    if (how === "remove") place(sound, -1);
    if (how === "up" && rank > 0) place(sound, rank - 1);
    if (how === "down" && rank >= 0 && rank < ranks.length - 1) place(sound, rank + 1);
    // The button that was pressed has gone, so focus goes on to the next thing to do.
    const next = how === "add" ? (sounds.find((each) => !ranks.includes(each)) ?? sound) : sound;
    if (["add", "remove"].includes(how)) next.querySelector(".play").focus({ preventScroll: true });
  }

  for (const sound of sounds) {
    sound.addEventListener("click", ({ target }) => move(sound, target.dataset.move));
    sound.addEventListener("keydown", (event) => {
      const down = ranks.includes(sound) ? "down" : "add";
      const how = { ArrowUp: "up", ArrowDown: down, "+": "add", Delete: "remove" }[event.key];
      if (!how) return;
      event.preventDefault();
      move(sound, how);
    });
    draggable(sound, rungs, form.querySelector(".pool"), (rank) => place(sound, rank), signal);
  }
  playOrder.addEventListener("click", () => deck.playInTurn(["target", ...order()]));

  return { answer: () => ({ order: order() }), complete: () => !ranks.includes(null) };
}

const tool = (sound, how) => sound.querySelector(`[data-move="${how}"]`);

/** Calls `drop` with the rung that the sound is let go over, or with -1 for the pool. */
function draggable(sound, rungs, pool, drop, signal) {
  let grab = null;
  let dragging = false;
  const on = (target, type, handler) => target.addEventListener(type, handler, { signal });
  const spans = (element, y) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top - 4 <= y && y <= bottom + 4;
  };
  const rungAt = ({ clientY }) => rungs.findIndex((rung) => spans(rung, clientY));
  const mark = (rank) => rungs.forEach((r, i) => r.classList.toggle("under-pointer", i === rank));

  on(sound, "pointerdown", (event) => {
    if (event.button === 0) grab = event;
    dragging = false;
  });
  on(window, "pointermove", (event) => {
    if (event.pointerId !== grab?.pointerId) return;
    const [x, y] = [event.pageX - grab.pageX, event.pageY - grab.pageY];
    dragging ||= Math.hypot(x, y) > DRAG_THRESHOLD;
    if (!dragging) return;
    sound.classList.add("dragged");
    const { left, right } = sound.parentElement.getBoundingClientRect();
    const within = Math.min(Math.max(x, -left), document.documentElement.clientWidth - right);
    sound.style.translate = `${within}px ${y}px`;
    mark(rungAt(event));
    if (event.clientY < SCROLL_MARGIN) scrollBy(0, -12);
    if (event.clientY > innerHeight - SCROLL_MARGIN) scrollBy(0, 12);
  });
  const letGo = (event) => {
    if (event.pointerId !== grab?.pointerId) return;
    grab = null;
    sound.classList.remove("dragged");
    sound.style.translate = "";
    mark(-1);
    const lands = rungAt(event) >= 0 || spans(pool, event.clientY);
    if (dragging && lands && event.type === "pointerup") drop(rungAt(event));
  };
  on(window, "pointerup", letGo);
  on(window, "pointercancel", letGo);
  // The click that ends a drag must not also play or move the sound.
  const swallow = (event) => dragging && event.detail > 0 && event.stopPropagation();
  sound.addEventListener("click", swallow, { capture: true });
}

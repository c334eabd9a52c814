// Ranking by dragging, tapping or keyboard. Nothing starts ranked.

const DRAG_THRESHOLD = 8; // pixels; anything less is a tap
const SCROLL_MARGIN = 72; // pixels from the top or bottom in which a drag scrolls the page
const SCROLL_SPEED = 0.9; // pixels a millisecond, at the very edge

export default function mount(form, { deck, draft = [], signal }) {
  const sounds = [...form.querySelectorAll(".sound")];
  const rungs = [...form.querySelectorAll(".ranks > li")];
  const playOrder = form.querySelector("[data-play-order]");
  const named = (slot) => sounds.find((sound) => sound.dataset.slot === slot) ?? null;
  const ranks = rungs.map((_, rank) => named(draft[rank])); // the sound at each rank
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
  redraw();

  return {
    answer: () => ({ order: order() }),
    complete: () => !ranks.includes(null),
    draft: () => ranks.map((sound) => sound?.dataset.slot),
  };
}

const tool = (sound, how) => sound.querySelector(`[data-move="${how}"]`);

/**
 * Calls `drop` with the rung that the sound is let go over, or with -1 for the pool.
 * A finger drags only by the grip, since anywhere else it means to scroll.
 */
function draggable(sound, rungs, pool, drop, signal) {
  let grab = null;
  let pointer = null; // its latest event
  let dragging = false;
  const on = (target, type, handler) => target.addEventListener(type, handler, { signal });
  const spans = (element, y) => {
    const { top, bottom } = element.getBoundingClientRect();
    return top - 4 <= y && y <= bottom + 4;
  };
  const rungAt = ({ clientY }) => rungs.findIndex((rung) => spans(rung, clientY));
  const mark = (rank) => rungs.forEach((r, i) => r.classList.toggle("under-pointer", i === rank));

  function follow() {
    const x = pointer.clientX - grab.event.clientX;
    const y = pointer.clientY + scrollY - grab.pageY;
    const { left, right } = sound.parentElement.getBoundingClientRect();
    const within = Math.min(Math.max(x, -left), document.documentElement.clientWidth - right);
    sound.style.translate = `${within}px ${y}px`;
    mark(rungAt(pointer));
  }

  /** Scrolls for as long as the sound is held near an edge, whether or not it moves. */
  function scrollAtEdges(before) {
    requestAnimationFrame((time) => {
      if (!grab || !dragging || signal.aborted) return;
      const top = Math.max(document.querySelector(".transport").getBoundingClientRect().bottom, 0);
      const depth = (distance) => Math.min(Math.max(1 - distance / SCROLL_MARGIN, 0), 1);
      const pull = depth(innerHeight - pointer.clientY) - depth(pointer.clientY - top);
      // The dragged sound itself lengthens the page, so stop at the last rung.
      const toEnd = Math.max(rungs.at(-1).getBoundingClientRect().bottom - pointer.clientY, 0);
      scrollBy(0, Math.min(pull * SCROLL_SPEED * Math.min(time - (before ?? time), 50), toEnd));
      follow();
      scrollAtEdges(time);
    });
  }

  on(sound, "pointerdown", (event) => {
    const mayDrag = event.pointerType === "mouse" || event.target.closest(".grip");
    if (event.button === 0 && mayDrag) grab = { event, pageY: event.clientY + scrollY };
    dragging = false;
  });
  on(window, "pointermove", (event) => {
    if (event.pointerId !== grab?.event.pointerId) return;
    pointer = event;
    const moved = Math.hypot(event.clientX - grab.event.clientX, event.clientY - grab.event.clientY);
    if (!dragging && moved > DRAG_THRESHOLD) {
      dragging = true;
      sound.classList.add("dragged");
      scrollAtEdges();
    }
    if (dragging) follow();
  });
  const letGo = (event) => {
    if (event.pointerId !== grab?.event.pointerId) return;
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

// Moving something along a line, by mouse, finger or keys.

const TAP = { mouse: 6, finger: 10 }; // pixels; a shorter movement is no drag
const FLATNESS = 2; // a finger's drag goes this many times further along than up or down

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * Follows a pointer over `area`. `begin(share)` returns `{ move?, undo?, tap?, end? }` for one
 * gesture, where a share runs from 0 to 1 along `line`. A finger that sets off sideways may turn out
 * to be scrolling: `undo` then takes back its moves.
 */
export function followPointer(area, line, begin) {
  const share = ({ clientX }) => {
    const { left, width } = line.getBoundingClientRect();
    return clamp((clientX - left) / width, 0, 1);
  };
  area.onpointerdown = (down) => {
    if (!down.isPrimary || down.button !== 0) return;
    const { move, undo, tap, end } = begin(share(down));
    const isFinger = down.pointerType !== "mouse";
    const slop = isFinger ? TAP.finger : TAP.mouse;
    let [along, across, dragging] = [0, 0, false]; // the furthest that it has been from its start
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (event) => {
      if (event.pointerId !== down.pointerId) return;
      along = Math.max(along, Math.abs(event.clientX - down.clientX));
      across = Math.max(across, Math.abs(event.clientY - down.clientY));
      const wasDragging = dragging;
      dragging = along > slop && (!isFinger || along > FLATNESS * across);
      if (dragging) move?.(share(event));
      else if (wasDragging) undo?.();
    };
    area.onpointerup = area.onpointercancel = (event) => {
      if (event.pointerId !== down.pointerId) return;
      area.onpointermove = area.onpointerup = area.onpointercancel = null;
      if (event.type === "pointercancel") return void (dragging && undo?.());
      const tapped = Math.max(along, across) <= slop;
      if (tapped) tap?.(share(event));
      if (tapped || dragging) end?.();
    };
  };
  area.onmousedown = (event) => event.preventDefault(); // or it would take the focus away
}

/** The steps that a key asks of a slider, or undefined. Home and End ask for infinitely many. */
export function stepsOf(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return undefined;
  const arrows = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1 };
  const leaps = { PageDown: -10, PageUp: 10, Home: -Infinity, End: Infinity };
  const steps = arrows[event.key] * (event.shiftKey ? 10 : 1) || leaps[event.key];
  if (steps) event.preventDefault();
  return steps;
}

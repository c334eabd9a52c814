// Moving something along a line, by mouse, finger or keys.

const TAP = 6; // pixels; a shorter movement is no drag

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/**
 * Follows a pointer over `area`. `begin(share)` returns `{ move?, tap?, end? }` for one gesture,
 * where a share runs from 0 to 1 along `line`. A finger that scrolls the page does neither.
 */
export function followPointer(area, line, begin) {
  const share = ({ clientX }) => {
    const { left, width } = line.getBoundingClientRect();
    return clamp((clientX - left) / width, 0, 1);
  };
  area.onpointerdown = (down) => {
    if (!down.isPrimary || down.button !== 0) return;
    const { move, tap, end } = begin(share(down));
    let dragged = false;
    area.setPointerCapture(down.pointerId);
    area.onpointermove = (event) => {
      if (!event.isPrimary) return;
      const [x, y] = [event.clientX - down.clientX, event.clientY - down.clientY].map(Math.abs);
      dragged ||= x > Math.max(TAP, y);
      if (dragged) move?.(share(event));
    };
    area.onpointerup = area.onpointercancel = (event) => {
      if (!event.isPrimary) return;
      area.onpointermove = area.onpointerup = area.onpointercancel = null;
      const tapped = !dragged && event.type === "pointerup";
      if (tapped) tap?.(share(event));
      if (tapped || dragged) end?.();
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

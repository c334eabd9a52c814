// A button often puts something else under the finger that pressed it. The second half of a double
// tap or click must not land on that.

const DOUBLE_TAP = 450; // milliseconds

export function guardAgainstDoubleTaps() {
  let guarded = true; // whether the last click was such a button's, as Start's was
  if (performance.now() < DOUBLE_TAP) shield(DOUBLE_TAP - performance.now()).classList.add("whole");

  function onClick(event) {
    // A slow double click, which the system still counts as one.
    if (guarded && event.detail > 1) {
      event.preventDefault();
      return event.stopPropagation();
    }
    if (event.target.matches(".shield")) return;
    guarded = event.detail > 0 && Boolean(event.target.closest("button:not(.play, .stop)"));
    if (!guarded) return;
    const place = { left: `${event.clientX}px`, top: `${event.clientY}px` };
    setTimeout(() => Object.assign(shield(DOUBLE_TAP).style, place)); // once any dialog has opened
  }
  addEventListener("click", onClick, { capture: true });
}

/** Something unseen that takes taps for a while. */
function shield(milliseconds) {
  const element = document.createElement("div");
  element.className = "shield";
  element.onmousedown = (event) => event.preventDefault(); // or it would take the focus away
  (document.querySelector("dialog[open]") ?? document.body).append(element);
  setTimeout(() => element.remove(), milliseconds);
  return element;
}

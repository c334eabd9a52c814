// Spoken comments. Without HTTPS there is no microphone, and the typed comment remains.

import { asBlob, asText } from "./memory.js";

const SHORTEST = 400; // milliseconds; anything less was a slip of the finger

/** `kept` is where the take waits, across a reload, until the page is answered. */
export default function mount(form, { deck, player, signal }, kept) {
  const panel = form.querySelector("[data-recorder]");
  if (!navigator.mediaDevices?.getUserMedia || !window.MediaRecorder) return null;
  const [record, finish, replay, discard, status, clock] = panel.children;
  const longest = Number(panel.dataset.seconds);
  const speaker = new Audio();
  let recorder = null;
  let asking = false;
  let ending = null; // resolves once the latest take has been kept

  function show(state) {
    const hadFocus = panel.contains(document.activeElement);
    const shown = { recording: [finish], recorded: [replay, discard] }[state] ?? [record];
    for (const each of [record, finish, replay, discard]) each.hidden = !shown.includes(each);
    status.textContent = panel.dataset[state];
    clock.textContent = "";
    if (hadFocus) shown[0].focus();
  }

  function keep(take, otherwise = "idle") {
    kept.set(take);
    speaker.pause();
    URL.revokeObjectURL(speaker.src);
    if (take) speaker.src = URL.createObjectURL(asBlob(take));
    show(take ? "recorded" : otherwise);
  }

  async function begin() {
    if (asking) return;
    asking = player.recording = true;
    const stream = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => null);
    asking = false;
    try {
      // The page may have been answered while the browser was asking.
      if (stream && !signal.aborted && !form.hasAttribute("inert")) await (ending = take(stream));
      else show("refused");
    } catch {
      ending = null;
      show("refused");
    }
    stream?.getTracks().forEach((track) => track.stop());
    player.recording = false;
  }

  async function take(stream) {
    const [chunks, began] = [[], performance.now()];
    recorder = new MediaRecorder(stream, { audioBitsPerSecond: 48_000 });
    recorder.ondataavailable = ({ data }) => chunks.push(data);
    recorder.start();
    show("recording");
    const ticking = setInterval(() => {
      const seconds = (performance.now() - began) / 1000;
      clock.textContent = `${minutes(Math.min(seconds, longest))} / ${minutes(longest)}`;
      if (seconds >= longest) stop();
    }, 200);
    await new Promise((resolve) => (recorder.onstop = resolve));
    clearInterval(ticking);
    const blob = new Blob(chunks, { type: chunks[0]?.type });
    keep(blob.size && performance.now() - began >= SHORTEST ? await asText(blob) : null, "empty");
  }

  const isRecording = () => recorder?.state === "recording";

  function stop() {
    speaker.pause();
    if (isRecording()) recorder.stop();
  }

  record.onclick = begin;
  finish.onclick = stop;
  discard.onclick = () => {
    keep(null);
    form.dispatchEvent(new Event("input"));
  };
  replay.onclick = () => {
    if (!speaker.paused) return speaker.pause();
    deck.stop();
    speaker.currentTime = 0;
    speaker.play().catch(() => {}); // paused before it began
  };
  speaker.onplay = speaker.onpause = () => replay.setAttribute("aria-pressed", !speaker.paused);
  deck.addEventListener("change", () => deck.playing && speaker.pause());
  addEventListener("beforeunload", (event) => isRecording() && event.preventDefault(), { signal });
  signal.addEventListener("abort", stop);
  keep(kept.get());
  panel.hidden = false;
  return {
    async take() {
      stop();
      await ending?.catch(() => {});
      return kept.get();
    },
  };
}

const minutes = (time) => `${Math.floor(time / 60)}:${String(Math.floor(time % 60)).padStart(2, "0")}`;

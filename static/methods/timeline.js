// The reference's waveform, where the sound has got to, and the passage that loops.

import { clamp, followPointer, stepsOf } from "./sliding.js";

const SHORTEST_LOOP = 0.5; // seconds, as BS.1534 asks
const KEY_STEP = 0.05; // seconds
const GRIP = 16; // pixels either side of an edge
const COLUMNS = 400;

export async function timeline(form, { deck, signal }) {
  const wave = form.querySelector(".wave");
  if (!wave) return;
  const buffers = await deck.ready.then(() => deck.buffers, () => null); // the page reports failure
  if (!buffers) return;
  wave.querySelector("path")?.setAttribute("d", outline(buffers.target, deck.duration));
  followPlaying(wave.querySelector(".playhead"), deck, signal);
  if (form.querySelector("[data-loop]")) offerLoop(form, wave, deck);
}

/** An SVG path through each column's highest and lowest samples, scaled to fill the height. */
function outline(buffer, duration) {
  const length = Math.ceil(duration * buffer.sampleRate);
  const [highs, lows] = [new Float32Array(COLUMNS), new Float32Array(COLUMNS)];
  for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
    const samples = buffer.getChannelData(channel);
    for (let i = 0; i < samples.length; i++) {
      const column = Math.floor((i * COLUMNS) / length);
      if (samples[i] > highs[column]) highs[column] = samples[i];
      if (samples[i] < lows[column]) lows[column] = samples[i];
    }
  }
  const peak = Math.max(...highs, -Math.min(...lows)) || 1;
  const point = (sample, column) => `${column / (COLUMNS - 1)},${(-0.9 * sample) / peak}`;
  return `M${Array.from(highs, point).join(" ")} ${Array.from(lows, point).reverse().join(" ")}Z`;
}

function followPlaying(playhead, deck, signal) {
  let frame = 0;
  const draw = () => {
    cancelAnimationFrame(frame);
    const position = signal.aborted ? null : (deck.voice?.position() ?? null);
    playhead.hidden = position === null;
    if (playhead.hidden) return;
    playhead.style.left = `${100 * Math.min(position / deck.duration, 1)}%`;
    frame = requestAnimationFrame(draw);
  };
  deck.addEventListener("change", draw);
}

function offerLoop(form, wave, deck) {
  const toggle = form.querySelector("[data-loop]");
  const whole = form.querySelector("[data-whole]");
  const inputs = [...wave.querySelectorAll("[data-edge]")];
  const { duration } = deck;
  // Even the shortest sound must have a whole loop left.
  const latest = deck.shortest - SHORTEST_LOOP;
  if (latest < 0) {
    form.querySelectorAll("[data-loop], [data-edge], .outside, .region").forEach((e) => e.remove());
    return;
  }
  let edges = [0, duration];
  const isWhole = () => edges[0] === 0 && edges[1] === duration;

  function moveEdge(edge, time) {
    const limits = edge
      ? [edges[0] + SHORTEST_LOOP, duration]
      : [0, Math.min(edges[1] - SHORTEST_LOOP, latest)];
    edges[edge] = clamp(time, ...limits);
    draw();
  }

  function select(from, to) {
    edges = [0, duration];
    moveEdge(0, Math.min(from, to));
    moveEdge(1, Math.max(from, to));
  }

  function draw() {
    inputs.forEach((input, edge) => {
      Object.assign(input, { max: duration, value: edges[edge] });
      input.setAttribute("aria-valuetext", seconds(edges[edge]));
      wave.style.setProperty(edge ? "--to" : "--from", edges[edge] / duration);
    });
    form.querySelector("[data-times]").textContent = isWhole() ? "" : edges.map(seconds).join(" – ");
    form.querySelector("[data-advice]").hidden = !isWhole();
    whole.hidden = isWhole();
  }

  /** Make the change heard at once. Choosing a passage turns looping on. */
  function apply(loop = deck.playback.loop || !isWhole()) {
    deck.region = isWhole() ? null : [...edges];
    deck.playback.loop = loop;
    toggle.setAttribute("aria-pressed", loop);
    deck.adjust();
  }

  followPointer(wave, wave, (share) => {
    const time = share * duration;
    const nearer = Number(time > (edges[0] + edges[1]) / 2);
    const gripped = (Math.abs(time - edges[nearer]) / duration) * wave.clientWidth < GRIP;
    const before = [...edges];
    return {
      undo: () => select(...before),
      move: (to) => (gripped ? moveEdge(nearer, to * duration) : select(time, to * duration)),
      tap: () => moveEdge(nearer, time),
      end: apply,
    };
  });
  inputs.forEach((input, edge) => {
    const setTo = (time) => {
      moveEdge(edge, time);
      apply();
    };
    input.addEventListener("input", () => setTo(input.valueAsNumber));
    input.addEventListener("keydown", (event) => {
      const steps = stepsOf(event);
      if (steps) setTo(edges[edge] + steps * KEY_STEP);
    });
  });
  toggle.addEventListener("click", () => apply(!deck.playback.loop));
  whole.addEventListener("click", () => {
    toggle.focus(); // this button is about to go
    select(0, duration);
    apply();
  });
  draw();
  apply();
}

function seconds(time) {
  const style = { style: "unit", unit: "second", unitDisplay: "narrow" };
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return time.toLocaleString(document.documentElement.lang, { ...style, ...digits });
}

// The one module that touches Web Audio. Everything is scheduled on the audio clock or baked into
// buffers, so a busy page cannot make it crackle.

const FADE = 0.005; // seconds
const LEAD = 0.015; // the audio thread must learn of a fade before it is due
const raisedCosine = (share) => 0.5 - 0.5 * Math.cos(Math.PI * share);
const RISE = Float32Array.from({ length: 65 }, (_, i) => raisedCosine(i / 64));
const FALL = RISE.slice().reverse();

/** Plays one sound at a time. Switching fades out and then in: two sounds never overlap. */
export class Player {
  #voice = null;
  #quietFrom = 0;

  constructor(context = new AudioContext()) {
    this.context = context;
    this.output = new GainNode(context);
    this.output.connect(context.destination);
  }

  decode(bytes) {
    return this.context.decodeAudioData(bytes);
  }

  /** Call from a user's gesture. Resolves to whether sound can now be heard. */
  async wake() {
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // or iOS's switch mutes us
    if (!this.awake) {
      const patience = new Promise((resolve) => setTimeout(resolve, 4000)); // Bluetooth is slow
      await Promise.race([this.context.resume().catch(() => {}), patience]);
    }
    return this.awake;
  }

  get awake() {
    return this.context.state === "running";
  }

  setVolume(decibels) {
    const gain = 10 ** (decibels / 20);
    if (this.#voice) this.output.gain.setTargetAtTime(gain, this.context.currentTime, 0.02);
    else this.output.gain.cancelScheduledValues(0).value = gain;
  }

  /**
   * Play `buffer`, or its `region` ([from, to] in seconds), and return its Voice.
   * `keepPosition` goes on from where the sound that it replaces had got to.
   */
  play(buffer, { loop = false, keepPosition = false, region = null, when = this.#soon } = {}) {
    const position = keepPosition ? this.#voice?.position(when + FADE) : null;
    this.stop(when);
    const start = Math.max(when, this.#quietFrom);
    this.#voice = new Voice(this, buffer, { loop, region, start, position });
    return this.#voice;
  }

  stop(when = this.#soon) {
    if (this.#voice) this.#quietFrom = this.#voice.fadeOut(when);
    this.#voice = null;
  }

  get #soon() {
    const { currentTime, sampleRate } = this.context;
    return Math.ceil((currentTime + LEAD) * sampleRate) / sampleRate;
  }
}

/** One playing of a sound. `ended` resolves when it falls silent, for whatever reason. */
class Voice {
  #context;
  #source;
  #closing;
  #offset;
  #from;
  #start;
  #end;

  constructor({ context, output }, buffer, { loop, region, start, position }) {
    const { clip, from } = excerpt(buffer, region);
    const within = position != null && position > from && position < from + clip.duration - FADE;
    this.#offset = within ? Math.round((position - from) * clip.sampleRate) / clip.sampleRate : 0;
    this.#context = context;
    this.#from = from;
    this.#start = start;
    this.#end = loop ? Infinity : start + clip.duration - this.#offset;

    // A gain for each fade, since not every browser can interrupt a curve cleanly.
    const opening = new GainNode(context, { gain: within ? 0 : 1 });
    if (within) opening.gain.setValueCurveAtTime(RISE, start, FADE);
    this.#closing = new GainNode(context);
    this.#source = new AudioBufferSourceNode(context, { buffer: clip, loop });
    this.#source.connect(opening).connect(this.#closing).connect(output);
    this.#source.start(start, this.#offset);
    this.ended = new Promise((resolve) => (this.#source.onended = resolve));
    this.ended.then(() => this.#closing.disconnect());
  }

  /** Where in the sound it is at a time on the audio clock, or null once it is over. */
  position(time = this.#context.currentTime) {
    if (time >= this.#end) return null;
    const played = this.#offset + Math.max(time - this.#start, 0);
    return this.#from + (played % this.#source.buffer.duration);
  }

  /** For how long it has sounded so far. */
  get seconds() {
    return Math.max(Math.min(this.#context.currentTime, this.#end) - this.#start, 0);
  }

  /** Returns the time from which it is silent. */
  fadeOut(when) {
    if (when >= this.#end) return when;
    this.#closing.gain.setValueCurveAtTime(FALL, when, FADE);
    this.#source.stop(when + FADE + LEAD);
    this.#end = Math.min(this.#end, when + FADE);
    return when + FADE;
  }
}

const excerpts = new WeakMap();

/** A copy of a buffer's region that fades at both ends, so that it ends and loops without a click. */
function excerpt(buffer, region) {
  const { sampleRate, numberOfChannels } = buffer;
  const [from, to] = region?.[0] < buffer.duration - 2 * FADE ? region : [0, buffer.duration];
  const first = Math.round(from * sampleRate);
  const length = Math.min(Math.round(to * sampleRate), buffer.length) - first;
  const known = excerpts.get(buffer);
  if (known?.first === first && known.clip.length === length) return known;

  const clip = new AudioBuffer({ length, sampleRate, numberOfChannels });
  const fade = Math.min(FADE * sampleRate, length / 2);
  for (let channel = 0; channel < numberOfChannels; channel++) {
    const samples = buffer.getChannelData(channel).slice(first, first + length);
    for (let i = 0; i < fade; i++) {
      samples[i] *= raisedCosine(i / fade);
      samples[length - 1 - i] *= raisedCosine(i / fade);
    }
    clip.copyToChannel(samples, channel);
  }
  excerpts.set(buffer, { clip, first, from: first / sampleRate });
  return excerpts.get(buffer);
}

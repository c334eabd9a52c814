// The one module that touches Web Audio. Everything is scheduled on the audio clock or baked into
// buffers, so a busy page cannot make it crackle.

const FADE = 0.005; // seconds
const LEAD = 0.015; // the audio thread must learn of a fade before it is due
const raisedCosine = (share) => 0.5 - 0.5 * Math.cos(Math.PI * share);
const RISE = Float32Array.from({ length: 65 }, (_, i) => raisedCosine(i / 64));
const FALL = RISE.slice().reverse();
const CLOCK_CHECK = 250; // milliseconds
const CLOCK_PATIENCE = 5; // checks

/**
 * Plays one sound at a time. Switching fades out and then in: two sounds never overlap.
 * Fires "interrupted" when the device stops playing, as it does for a call, and "renewed" when it
 * has had to replace its context.
 */
export class Player extends EventTarget {
  #voice = null;
  #quietFrom = 0;
  #gain = 1;
  #recording = false;
  #firstRate;
  #deviceRate = Infinity;
  #mayHaveChanged = false;

  constructor(context = new AudioContext()) {
    super();
    this.#use(context);
    this.#firstRate = context.sampleRate;
  }

  #use(context) {
    this.context = context;
    this.output = new GainNode(context, { gain: this.#gain });
    this.output.connect(context.destination);
    context.onstatechange = () => this.awake || this.dispatchEvent(new Event("interrupted"));
  }

  /** Keep an eye on the device for as long as the page is open. */
  watch() {
    const doubt = () => (this.#mayHaveChanged = true);
    navigator.mediaDevices?.addEventListener?.("devicechange", doubt);
    document.addEventListener("visibilitychange", doubt);
    // After a call or a screen lock, iOS can report a running context whose clock has stopped.
    let [time, still, patience] = [0, 0, CLOCK_PATIENCE];
    setInterval(() => {
      const moved = this.context.currentTime !== time;
      time = this.context.currentTime;
      still = moved || !this.awake || document.hidden ? 0 : still + 1;
      if (moved && time > 0) patience = CLOCK_PATIENCE;
      if (still < patience) return;
      [still, patience] = [0, 2 * patience]; // a device may only be slow to start
      this.#renew();
    }, CLOCK_CHECK);
  }

  #renew() {
    const stalled = this.context;
    stalled.onstatechange = null;
    stalled.close().catch(() => {});
    [this.#voice, this.#quietFrom] = [null, 0];
    this.#use(new AudioContext());
    this.dispatchEvent(new Event("renewed"));
  }

  /** The lowest sample rate on the way to the ears, as of the last `checkDevice`. */
  get sampleRate() {
    return Math.min(this.#firstRate, this.context.sampleRate, this.#deviceRate);
  }

  /** A context keeps its rate when the device changes, so only a new one tells. */
  checkDevice() {
    if (!this.#mayHaveChanged) return;
    const probe = new AudioContext();
    this.#deviceRate = probe.sampleRate;
    this.#mayHaveChanged = probe.sampleRate < this.#firstRate;
    probe.close().catch(() => {});
  }

  decode(bytes) {
    return this.context.decodeAudioData(bytes);
  }

  /** Say when the microphone is in use, which Safari's session for playing alone would end. */
  set recording(isOn) {
    this.#recording = isOn;
    this.#mayHaveChanged = true; // a headset's microphone puts it in call mode
    this.#claimSession();
  }

  #claimSession() {
    // Either kind of session also keeps iOS's silent switch from muting us.
    const type = this.#recording ? "play-and-record" : "playback";
    if (navigator.audioSession) navigator.audioSession.type = type;
  }

  /** Call from a user's gesture. Resolves to whether sound can now be heard. */
  async wake() {
    this.#claimSession();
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
    const gain = (this.#gain = 10 ** (decibels / 20));
    if (this.#voice) this.output.gain.setTargetAtTime(gain, this.context.currentTime, 0.02);
    else this.output.gain.cancelScheduledValues(0).value = gain;
  }

  /**
   * Play `buffer`, or its `region` ([from, to] in seconds), and return its Voice.
   * `keepPosition` goes on from where the sound that it replaces had got to. Silence makes a
   * shorter sound up to `duration`.
   */
  play(buffer, { loop = false, keepPosition, region, duration = 0, when = this.#soon } = {}) {
    region ??= [0, Math.max(buffer.duration, duration)];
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
  #audible;
  #start;
  #end;

  constructor({ context, output }, buffer, { loop, region, start, position }) {
    const { clip, from, audible } = excerpt(buffer, region);
    const within = position != null && position > from && position < from + audible - FADE;
    this.#offset = within ? Math.round((position - from) * clip.sampleRate) / clip.sampleRate : 0;
    this.#context = context;
    this.#from = from;
    this.#audible = audible;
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

  /** For how long it has sounded so far, by the audio clock and without any added silence. */
  get seconds() {
    const elapsed = Math.max(Math.min(this.#context.currentTime, this.#end) - this.#start, 0);
    const { duration } = this.#source.buffer;
    const soundUntil = (time) =>
      Math.floor(time / duration) * this.#audible + Math.min(time % duration, this.#audible);
    return soundUntil(this.#offset + elapsed) - soundUntil(this.#offset);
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

/**
 * A copy of a buffer's region that fades at both ends, so that it ends and loops without a click.
 * Only its first `audible` seconds hold sound, if the region runs past the buffer's end.
 */
function excerpt(buffer, [from, to]) {
  const { sampleRate, numberOfChannels } = buffer;
  const first = Math.round(from * sampleRate);
  const length = Math.max(Math.round(to * sampleRate) - first, 1);
  const known = excerpts.get(buffer);
  if (known?.first === first && known.clip.length === length) return known;

  const clip = new AudioBuffer({ length, sampleRate, numberOfChannels });
  const sounding = Math.max(Math.min(length, buffer.length - first), 0);
  const fade = Math.min(FADE * sampleRate, sounding / 2);
  for (let channel = 0; channel < numberOfChannels; channel++) {
    const samples = buffer.getChannelData(channel).slice(first, first + sounding);
    for (let i = 0; i < fade; i++) {
      samples[i] *= raisedCosine(i / fade);
      samples[sounding - 1 - i] *= raisedCosine(i / fade);
    }
    clip.copyToChannel(samples, channel);
  }
  excerpts.set(buffer, { clip, first, from: first / sampleRate, audible: sounding / sampleRate });
  return excerpts.get(buffer);
}

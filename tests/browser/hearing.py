"""An ear at the browser's loudspeaker: it records what the page really sends there."""

import numpy as np

# Whatever connects to the destination also feeds an analyser, which holds the last 0.7 s.
EAR = """
const connect = AudioNode.prototype.connect;
AudioNode.prototype.connect = function (to, ...rest) {
  if (to instanceof AudioDestinationNode) {
    window.ear = new AnalyserNode(this.context, { fftSize: 32768 });
    connect.call(this, window.ear);
  }
  return connect.call(this, to, ...rest);
};
window.recent = (seconds) => {
  const samples = new Float32Array(ear.fftSize);
  ear.getFloatTimeDomainData(samples);
  return Array.from(samples.slice(-Math.round(seconds * ear.context.sampleRate)));
};
"""
# Makes every audio context run at the rate in `localStorage.rate`, or else at this one.
AT_RATE = """
window.AudioContext = class extends AudioContext {
  constructor() { super({ sampleRate: Number(localStorage.rate ?? %d) }); }
};
"""
AFTER = """async ([wait, seconds]) => {
  const until = ear.context.currentTime + wait;
  while (ear.context.currentTime < until) await new Promise((go) => setTimeout(go, 5));
  return [recent(seconds), ear.context.sampleRate];
}"""


def listen(tab, seconds=0.1):
    """The next stretch of output, once any switch is over, and its sample rate."""
    samples, rate = tab.evaluate(AFTER, [seconds + 0.04, seconds])
    return np.array(samples), rate


def pitch(tab):
    """The frequency that is sounding, to the nearest hertz, or None in silence."""
    samples, rate = listen(tab)
    if not samples.any():
        return None
    return int(np.abs(np.fft.rfft(samples * np.hanning(len(samples)), rate)).argmax())

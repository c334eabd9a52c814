// Requests that keep trying until the server has dealt with them, and the loading of sounds.

const LONGEST_WAIT = 5000; // milliseconds between tries

/** The server understood and said no, so trying again would not help. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const json = async (body) => JSON.parse(await body.text());

/**
 * Resolves to the reply as `read` gives it, from its body as a Blob. `trouble(true)` is called after
 * each failed try, and `trouble(false)` once it is over. A try is given up after `seconds` in which
 * nothing has arrived, however long it takes in all.
 */
export async function persist(url, { read = json, seconds = 15, trouble, ...options }) {
  let failures = 0;
  try {
    for (; ; failures++) {
      try {
        // Each try is more patient, since an upload shows no sign of life until it ends.
        const { status, body } = await receive(url, seconds * Math.min(failures + 1, 4), options);
        if (status < 300) return await read(body);
        if (status === 413) throw new Refusal(status); // too large, whether for us or for a proxy
        if (status < 500 && ![408, 429].includes(status)) {
          // A reply that is not our JSON came from a proxy or a sign-in portal, and may pass.
          throw new Refusal(status, (await json(body)).error);
        }
      } catch (error) {
        if (error instanceof Refusal) throw error;
      }
      trouble(true);
      await pause(Math.min(250 * 2 ** failures, LONGEST_WAIT) * (0.5 + Math.random() / 2));
    }
  } finally {
    if (failures) trouble(false);
  }
}

/** One try. `progress` is told the share of the reply that has arrived. */
async function receive(url, silence, { progress, ...options }) {
  const giveUp = new AbortController();
  let timer;
  const alive = () => {
    clearTimeout(timer);
    timer = setTimeout(() => giveUp.abort(), 1000 * silence);
  };
  try {
    alive();
    const { status, headers, body } = await fetch(url, { ...options, signal: giveUp.signal });
    const [reader, pieces] = [body?.getReader(), []];
    for (let size = 0; reader; ) {
      alive();
      const { done, value } = await reader.read();
      if (done) break;
      pieces.push(value);
      size += value.length;
      progress?.(Math.min(size / (headers.get("Content-Length") ?? Infinity), 1));
    }
    return { status, body: new Blob(pieces, { type: headers.get("Content-Type") ?? "" }) };
  } finally {
    clearTimeout(timer);
  }
}

function pause(milliseconds) {
  return new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    addEventListener("online", resolve, { once: true });
  });
}

let takesFlac = true; // until one fails to decode, as they have in some versions of Safari

/**
 * By slot, the promise of a decoded `buffer` and the `share` of it that has arrived. The first sound
 * has the connection to itself, so that listening starts sooner; then two load at a time.
 */
export function loadSounds(urls, player, request) {
  const slots = Object.keys(urls).sort((a, b) => (b === "target") - (a === "target"));
  const sounds = Object.fromEntries(slots.map((slot) => [slot, { share: 0 }]));

  async function load(slot) {
    const headers = takesFlac ? {} : { Accept: "audio/wav" };
    const progress = (share) => (sounds[slot].share = share);
    const file = await request(urls[slot], { read: audioFile, headers, progress });
    try {
      return await player.decode(file.bytes);
    } catch (error) {
      if (file.type !== "audio/flac" || headers.Accept) throw error;
      takesFlac = false;
      return load(slot);
    }
  }

  slots.forEach((slot, index) => {
    const before = index ? sounds[slots[Math.max(index - 2, 0)]].buffer : Promise.resolve();
    sounds[slot].buffer = before.then(() => load(slot));
    sounds[slot].buffer.catch(() => {}); // raised again if the page is ever shown
  });
  return sounds;
}

async function audioFile(body) {
  if (!body.type.startsWith("audio/")) throw new Error("a sign-in portal has answered instead");
  return { type: body.type, bytes: await body.arrayBuffer() };
}

// What this browser keeps of a sitting across a reload: its volume, the draft of the current page,
// and any answer not yet saved.

/** Storage may be full or forbidden. The sitting then goes on with what this page holds. */
function attempt(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}

export class Memory {
  #prefix;
  #storage;
  #held = new Map();
  #forgotten = false;

  /** On a shared device nothing outlasts the tab. */
  constructor(sitting, sharedDevice) {
    this.#prefix = `evalapp:${sitting}:`;
    this.#storage = attempt(() => (sharedDevice ? sessionStorage : localStorage));
  }

  get(name) {
    if (this.#held.has(name)) return this.#held.get(name);
    return attempt(() => JSON.parse(this.#storage.getItem(this.#prefix + name))) ?? undefined;
  }

  set(name, value) {
    if (this.#forgotten) return;
    this.#held.set(name, value);
    attempt(() => this.#storage.removeItem(this.#prefix + name)); // none is better than an old one
    if (value === undefined) return;
    attempt(() => this.#storage.setItem(this.#prefix + name, JSON.stringify(value)));
  }

  /** A place for something that belongs to one page, and that any other page finds empty. */
  forPage(name, { address }) {
    return {
      get: () => (this.get(name)?.address === address ? this.get(name).value : undefined),
      set: (value) => this.set(name, value ? { address, value } : undefined),
    };
  }

  forget() {
    this.#forgotten = true;
    this.#held.clear();
    const keys = attempt(() => Object.keys(this.#storage)) ?? [];
    for (const key of keys) if (key.startsWith(this.#prefix)) this.#storage.removeItem(key);
  }
}

/** Whether the person in this tab is known to be the sitting's: they pressed Start, or said so. */
export class Presence {
  static #KEY = "evalapp:present"; // which welcome.js sets to "entering"
  #sitting;

  constructor(sitting) {
    this.#sitting = sitting;
  }

  get known() {
    const present = attempt(() => sessionStorage.getItem(Presence.#KEY));
    return present === "entering" || present === this.#sitting;
  }

  set known(isKnown) {
    if (isKnown) attempt(() => sessionStorage.setItem(Presence.#KEY, this.#sitting));
    else attempt(() => sessionStorage.removeItem(Presence.#KEY));
  }
}

/** As text, a recording can wait in the browser's storage until the server has it. */
export function asText(blob) {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ type: blob.type, base64: reader.result.split(",").pop() });
    reader.readAsDataURL(blob);
  });
}

export function asBlob({ type, base64 }) {
  return new Blob([Uint8Array.from(atob(base64), (each) => each.charCodeAt(0))], { type });
}

// What this browser keeps of a sitting across a reload: its volume, and any answer not yet saved.

export class Memory {
  #key;
  #storage;
  #held = {};

  /** On a shared device nothing outlasts the tab. */
  constructor(sitting, sharedDevice) {
    this.#key = `evalapp:${sitting}`;
    this.#storage = () => (sharedDevice ? sessionStorage : localStorage);
    this.#attempt((storage) => (this.#held = JSON.parse(storage.getItem(this.#key)) ?? {}));
  }

  get(name) {
    return this.#held[name];
  }

  set(name, value) {
    this.#held[name] = value;
    this.#attempt((storage) => storage.setItem(this.#key, JSON.stringify(this.#held)));
  }

  forget() {
    this.#held = {};
    this.#attempt((storage) => storage.removeItem(this.#key));
  }

  #attempt(use) {
    try {
      use(this.#storage());
    } catch {
      // Storage is full or forbidden. The sitting goes on with what this page holds.
    }
  }
}

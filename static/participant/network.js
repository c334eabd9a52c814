// Requests that keep trying until the server has dealt with them.

const LONGEST_WAIT = 5000; // milliseconds between tries

/** The server understood and said no, so trying again would not help. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Resolves to the reply as `read` gives it. `trouble(true)` is called after each failed try, and
 * `trouble(false)` once it is over. A try is given up after `seconds`.
 */
export async function persist(url, { read = (r) => r.json(), seconds = 15, trouble, ...options }) {
  let failures = 0;
  try {
    for (; ; failures++) {
      try {
        // Each try gets longer, so that a slow connection gets there in the end.
        const signal = AbortSignal.timeout(1000 * seconds * Math.min(failures + 1, 4));
        const response = await fetch(url, { ...options, signal });
        if (response.ok) return await read(response);
        if (response.status < 500 && ![408, 429].includes(response.status)) {
          // A reply that is not our JSON came from a proxy or a sign-in portal, and may pass.
          throw new Refusal(response.status, (await response.json()).error);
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

function pause(milliseconds) {
  return new Promise((resolve) => {
    setTimeout(resolve, milliseconds);
    addEventListener("online", resolve, { once: true });
  });
}

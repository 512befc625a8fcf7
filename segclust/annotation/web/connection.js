// Talking to the server: changes go out one at a time and in order, and its state comes back as soon as it differs.

const ROOT = new URL("..", import.meta.url), RETRY = 1000; // the root holds the token
const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const address = (path, query = {}) => `${new URL(path, ROOT)}?${new URLSearchParams(query)}`;

/** The server's answer to a request that it will not grant. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message.charAt(0).toUpperCase() + message.slice(1));
    this.status = status;
  }
}

export async function request(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw new Refusal(response.status, await response.text());
  return response.json();
}

export class Connection {
  /** How many changes are not yet on disk. */
  unsaved = 0;
  isLost = false;

  #queue = Promise.resolve();
  #polling = null;
  #version = 0;

  /** `focus()` says what the page looks at. `onState` takes each state, and `onStatus` is told of the fields above. */
  constructor({ focus, onState, onStatus }) {
    Object.assign(this, { focus, onState, onStatus });
    document.addEventListener("visibilitychange", () => this.watch());
    window.addEventListener("focus", () => this.watch());
    window.addEventListener("beforeunload", (event) => this.unsaved && event.preventDefault());
  }

  /** Sends a change until it has arrived. Gives the answer, or throws a Refusal. */
  send(action, fields = {}) {
    const body = JSON.stringify({ ...fields, id: crypto.getRandomValues(new Uint32Array(3)).join("-") });
    const deliver = async () => {
      for (;;) {
        try {
          return await request(address(`do/${action}`), { method: "POST", body });
        } catch (error) {
          if (error instanceof Refusal && error.status !== 409) throw error;
          if (!(error instanceof Refusal)) this.#setLost(true);
          await pause(RETRY);
        }
      }
    };
    this.unsaved++;
    this.onStatus();
    const answer = this.#queue.then(deliver).finally(() => {
      this.unsaved--;
      this.onStatus();
    });
    this.#queue = answer.catch(() => {});
    return answer;
  }

  /** Sends what need not wait for the changes, nor arrive. */
  tell(action) {
    request(address(`do/${action}`), { method: "POST", body: "{}" }).catch(() => {});
  }

  /** Starts asking afresh, as is needed when the focus has moved. A hidden page rests. */
  async watch() {
    this.#polling?.abort();
    if (document.hidden && this.#version) return;
    const { signal } = (this.#polling = new AbortController());
    for (let isFirst = true; !signal.aborted; ) {
      try {
        const first = isFirst ? { now: 1, lead: 1 } : {};
        const state = await request(address("state", { ...this.focus(), since: this.#version, ...first }), { signal });
        if (signal.aborted) return;
        this.#version = state.version;
        this.#setLost(false);
        isFirst = false;
        queueMicrotask(() => this.onState(state));
        await pause(state.result?.progress < 1 ? 120 : 30);
      } catch {
        if (signal.aborted) return;
        this.#setLost(true);
        await pause(RETRY);
      }
    }
  }

  #setLost(isLost) {
    if (isLost === this.isLost) return;
    this.isLost = isLost;
    this.onStatus();
  }
}

// Talking to the server. Addresses are relative, so each carries the token that the page's own address starts with.

const GONE =
  "oysterforge is no longer running at this address. Run `oysterforge app` again and use its new link. " +
  "All that was saved is still there.";

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }

  /** Whether the same request may succeed later: the disk was full, or the server could not be reached. */
  get isPassing() {
    return this.status === 0 || this.status === 507;
  }
}

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== false);
  return `api/${path}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

async function request(url, options) {
  const response = await fetch(url, options).catch(() => null);
  if (!response || response.status === 403) throw new Refusal(GONE, 0);
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response;
}

export async function get(path, query) {
  return (await request(address(path, query))).json();
}

export async function post(path, body = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(address(path), options)).json();
}

/** A decoded picture, which shows at once when it is put on the page. */
export async function loadPicture(url) {
  const picture = Object.assign(new Image(), { src: url, alt: "", draggable: false });
  try {
    await picture.decode();
  } catch {
    await request(url); // An image does not tell why it failed, but the server does.
  }
  return picture;
}

/** Wraps an async function, so that a call which a later one has overtaken never returns. */
export function latestOnly(load) {
  let calls = 0;
  return (...values) => {
    const call = ++calls;
    return new Promise((resolve, reject) => {
      load(...values).then(
        (result) => call === calls && resolve(result),
        (error) => call === calls && reject(error),
      );
    });
  };
}

/** Tells a job's status until it ends or `signal` aborts. Returns the last status. */
export async function followJob(path, signal, onStatus) {
  for (;;) {
    const status = await get(path);
    if (signal.aborted) return null;
    onStatus(status);
    if (status?.state !== "running") return status;
    await new Promise((resolve) => setTimeout(resolve, 500));
  }
}

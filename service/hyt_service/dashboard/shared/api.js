// Calls to the service. The token stays in this tab and travels in a header, never in a URL or a cookie.

export class Problem extends Error {
  constructor(status, detail, field) {
    super(detail);
    Object.assign(this, { status, field });
  }
}

export const hasToken = () => sessionStorage.getItem("token") !== null;
export const signIn = (token) => sessionStorage.setItem("token", token.replace(/^[\s“”‘’„«»]+|[\s“”‘’«»]+$/g, ""));
export const signOut = () => sessionStorage.removeItem("token");

/** A header holds bytes, and no control characters. So whatever was pasted reaches the service, to be judged there. */
function authorization() {
  const bytes = new TextEncoder().encode(sessionStorage.getItem("token")).filter((byte) => byte >= 32 && byte !== 127);
  return `Bearer ${String.fromCharCode(...bytes)}`;
}

let probe = null;

/** Raises the event `reconnected` once the service answers again. */
function awaitReconnection() {
  async function attempt() {
    const answer = await fetch("healthz").catch(() => null);
    probe = answer ? null : setTimeout(attempt, 2000);
    if (answer) dispatchEvent(new Event("reconnected"));
  }
  if (probe === null) probe = setTimeout(attempt, 2000);
}

/** `body` is a file, the text of a spec, or data to send as JSON. A refused token also raises the event `refused`. */
export async function request(path, { method, body, signal } = {}) {
  const headers = hasToken() ? { Authorization: authorization() } : {};
  const isData = body !== undefined && typeof body !== "string" && !(body instanceof Blob);
  if (isData) headers["Content-Type"] = "application/json";
  const options = { method: method ?? (body === undefined ? "GET" : "POST"), headers, signal };
  const answer = await fetch(path, { ...options, body: isData ? JSON.stringify(body) : body }).catch((error) => {
    if (signal?.aborted) throw error;
    awaitReconnection();
    throw new Problem(0, "The service cannot be reached.");
  });
  if (answer.ok) return answer;
  if (answer.status === 401) dispatchEvent(new Event("refused"));
  const problem = await answer.json().catch(() => ({}));
  throw new Problem(answer.status, problem.detail ?? `The service answered ${answer.status}.`, problem.field);
}

export const json = async (path, options) => (await request(path, options)).json();
export const text = async (path, options) => (await request(path, options)).text();
export const blob = async (path, options) => (await request(path, options)).blob();

export async function download(path, name) {
  const href = URL.createObjectURL(await blob(path));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

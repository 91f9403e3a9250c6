// Calls to the service. The token stays in this tab and travels in a header, never in a URL or a cookie.

export class Problem extends Error {
  constructor(status, detail, field) {
    super(detail);
    Object.assign(this, { status, field });
  }
}

export const signIn = (token) => sessionStorage.setItem("token", token);
export const hasToken = () => sessionStorage.getItem("token") !== null;

export async function request(path, { method = "GET", body, signal } = {}) {
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {};
  if (body && !(body instanceof Blob)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const answer = await fetch(path, { method, headers, body, signal }).catch((error) => {
    throw signal?.aborted ? error : new Problem(0, "The service cannot be reached.");
  });
  if (answer.ok) return answer;
  const problem = await answer.json().catch(() => ({}));
  throw new Problem(answer.status, problem.detail ?? answer.statusText, problem.field);
}

export const json = async (path, options) => (await request(path, options)).json();

export async function download(path, name) {
  const href = URL.createObjectURL(await (await request(path)).blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Runs `step` now, and then again and again until `signal` aborts. Only the first run's failure is thrown. */
export async function keepFresh(step, signal, onTrouble, milliseconds = 1500) {
  await step();
  const again = async () => {
    if (signal.aborted) return;
    if (!document.hidden) await step().then(() => onTrouble(null), onTrouble);
    setTimeout(again, milliseconds);
  };
  setTimeout(again, milliseconds);
}

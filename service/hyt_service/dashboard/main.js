// Chooses the page from the address, and asks for the token whenever the service refuses a request.

import { FormPage } from "./form/page.js";
import { ListPage } from "./list.js";
import { useAddress } from "./shared/address.js";
import { hasToken, signIn, signOut } from "./shared/api.js";
import { useLoaded, useTicks } from "./shared/hooks.js";
import { TablePage } from "./table.js";
import { html, render, useLayoutEffect, useRef, useState } from "./vendor/htm-preact.js";
import { ViewPage } from "./view/page.js";

const PAGES = new Map([
  ["new", FormPage],
  ["sweeps", ViewPage],
  ["overlay", ViewPage],
  ["table", TablePage],
]);

function App() {
  const { path, page, ids, view } = useAddress();
  const [isRefused, setRefused] = useState(false);
  useLayoutEffect(() => addEventListener("refused", () => setRefused(true)), []);
  function leave() {
    signOut();
    setRefused(true);
  }
  const Page = (["new", "table"].includes(page) || ids.length > 0) && PAGES.has(page) ? PAGES.get(page) : ListPage;
  return html`
    <header>
      <a class="brand" href="#/">HyT Sweeps</a>
      <nav><a href="#/">Sweeps</a><a href="#/new">New sweep</a><a href="#/table">Fit a table</a><a href="docs">API</a></nav>
      <${Health} />
      ${hasToken() && !isRefused && html`<button class="plain" onClick=${leave}>Sign out</button>`}
    </header>
    <main>
      ${isRefused ? html`<${SignIn} onDone=${() => setRefused(false)} />` : html`<${Page} key=${path} ids=${ids} view=${view} />`}
    </main>`;
}

function SignIn({ onDone }) {
  const input = useRef(null);
  useLayoutEffect(() => input.current.focus(), []);
  function submit(event) {
    event.preventDefault();
    signIn(input.current.value);
    onDone();
  }
  return html`
    <section>
      <h1>Sign in</h1>
      <p>This service needs the token that it was started with, HYT_TOKEN.</p>
      <form class="row" onSubmit=${submit}>
        <input ref=${input} type="password" required aria-label="Token" autocomplete="current-password" />
        <button class="primary">Sign in</button>
      </form>
      ${hasToken() && html`<p class="error" role="alert">That token was refused.</p>`}
    </section>`;
}

function Health() {
  const { data, error } = useLoaded("healthz", useTicks(10_000), async (path) => (await fetch(path)).json());
  const troubles = [
    error && "The service cannot be reached.",
    !error && data && data.ray !== "ok" && "Ray is unavailable, so sweeps wait.",
    !error && data && data.store !== "ok" && "The store is unavailable.",
  ];
  return html`<span id="health" role="status">${troubles.filter(Boolean).join(" ")}</span>`;
}

render(html`<${App} />`, document.querySelector("#app"));

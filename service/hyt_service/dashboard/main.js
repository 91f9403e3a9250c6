// Chooses the page from the address, and asks for the token when the service wants one.

import { hasToken, signIn } from "./api.js";
import { fill, h, notice, row } from "./elements.js";
import { formPage } from "./form.js";
import { listPage } from "./list.js";
import { overlayPage } from "./overlay.js";
import { sweepPage } from "./sweep.js";

const PAGES = { "": listPage, new: formPage, sweeps: sweepPage, overlay: overlayPage };
const main = document.querySelector("main");
let leaving;

async function route() {
  leaving?.abort();
  const { signal } = (leaving = new AbortController());
  const [name = "", ...ids] = location.hash.split("/").slice(1).map(encodeURIComponent);
  try {
    const page = await (Object.hasOwn(PAGES, name) ? PAGES[name] : listPage)(signal, ...ids);
    if (!signal.aborted) fill(main, page);
  } catch (error) {
    if (signal.aborted) return;
    const back = h("a", { href: "#/" }, "All sweeps");
    fill(main, error.status === 401 ? signInPage() : [notice(error.message, "error"), back]);
    main.querySelector("input")?.focus();
  }
}

function signInPage() {
  const token = h("input", { type: "password", required: true, ariaLabel: "Token", autocomplete: "current-password" });
  const onsubmit = (event) => {
    event.preventDefault();
    signIn(token.value.trim());
    route();
  };
  return h(
    "section",
    {},
    h("h1", {}, "Sign in"),
    h("p", {}, "This service needs the token that it was started with, HYT_TOKEN."),
    h("form", { onsubmit }, row(token, h("button", { className: "primary" }, "Sign in"))),
    hasToken() && h("p", { className: "error", role: "alert" }, "That token was refused."),
  );
}

async function watchHealth() {
  const health = await fetch("healthz").then((answer) => answer.json(), () => null).catch(() => null);
  const troubles = [
    !health && "The service cannot be reached.",
    health && health.ray !== "ok" && "Ray is unavailable, so queued sweeps wait.",
    health && health.store !== "ok" && "The store is unavailable.",
  ];
  document.querySelector("#health").textContent = troubles.filter(Boolean).join(" ");
  setTimeout(watchHealth, 10_000);
}

addEventListener("hashchange", route);
route();
watchHealth();

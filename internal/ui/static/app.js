// Keeps the page current with the stream of frames for its address.

import { press } from "./actions.js";
import { api, element } from "./dom.js";
import { draw, reset } from "./regions.js";

// The server sends a frame at least every 3 seconds.
const silenceMs = 10_000;
const retryMs = 1000;
const typingMs = 150;

const main = element("main", HTMLElement);
const offline = element("offline", HTMLElement);
let stream = new AbortController();

/** @param {string} message Why the page is not current, or "". */
function setOffline(message) {
  Object.assign(offline, { textContent: message, hidden: !message });
  main.inert = message !== "";
  if (message) document.body.classList.add("stale");
}

/** Ends the stream before, and reads another until that is ended too. */
async function follow() {
  stream.abort();
  const { signal } = (stream = new AbortController());
  // A browser has only six connections for all its tabs.
  if (document.hidden) return document.body.classList.add("stale");
  while (!signal.aborted) {
    const why = await read(signal).catch(() => "");
    if (signal.aborted) return;
    setOffline(why || "kubectl sluice ui does not answer, so what you see is old. Start it again, and open its new link.");
    await new Promise((resolve) => setTimeout(resolve, retryMs));
  }
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<string>} The server's reason for a refusal, or "" when the stream has ended.
 */
async function read(signal) {
  const silence = new AbortController();
  const watch = () => setTimeout(() => silence.abort(), silenceMs);
  let timer = watch();
  const response = await api(location.pathname + location.search, { signal: AbortSignal.any([signal, silence.signal]) });
  if (!response.ok || !response.body) return response.text();
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", chunk = await reader.read(); !chunk.done && !signal.aborted; chunk = await reader.read()) {
    clearTimeout(timer);
    timer = watch();
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      setOffline("");
      draw(JSON.parse(line));
    }
  }
  return "";
}

/** @param {string} path */
function goTo(path) {
  const isSamePage = new URL(path, location.href).pathname === location.pathname;
  history.pushState(null, "", path);
  if (isSamePage) void follow();
  else openPage();
}

function openPage() {
  reset();
  main.replaceChildren();
  main.focus();
  scrollTo(0, 0);
  void follow();
}

function takeToken() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (token) {
    localStorage.setItem("token", token);
    history.replaceState(null, "", location.pathname + location.search);
  }
}

document.addEventListener("click", (event) => {
  if (!(event.target instanceof Element)) return;
  const [link, button] = [event.target.closest("a"), event.target.closest("button")];
  if (button?.dataset.confirm) {
    press(button, goTo);
  } else if (link && !event.ctrlKey && !event.metaKey && !event.shiftKey) {
    event.preventDefault();
    goTo(link.href);
  }
  if (!event.target.closest(".menu")) document.querySelector(".menu")?.removeAttribute("open");
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target instanceof HTMLFormElement && event.target.id === "go-to-namespace") {
    goTo(`/ns/${encodeURIComponent(element("namespace-name", HTMLInputElement).value.trim())}`);
  }
});

let typing = 0;
document.addEventListener("input", ({ target }) => {
  if (!(target instanceof HTMLInputElement) || target.id !== "filter-text") return;
  const address = new URL(location.href);
  address.searchParams.delete("from");
  if (target.value) address.searchParams.set("q", target.value);
  else address.searchParams.delete("q");
  history.replaceState(null, "", address);
  clearTimeout(typing);
  typing = setTimeout(follow, typingMs);
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector(".menu")?.removeAttribute("open");
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    document.getElementById("filter-text")?.focus();
  }
});

document.addEventListener("visibilitychange", follow);
addEventListener("popstate", () => {
  takeToken();
  openPage();
});
takeToken();
void follow();

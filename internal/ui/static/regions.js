// Puts a frame's regions on the page, without disturbing the reader.

import { element } from "./dom.js";

/** @typedef {{id: string, html?: string}} Region */
/** @typedef {{title: string, live: boolean, regions: Region[]}} Frame */

const main = element("main", HTMLElement);

/** @type {Map<string, boolean>} What the reader has folded or unfolded on this page, by id. */
const unfolded = new Map();
document.addEventListener("click", (event) => {
  const details = event.target instanceof Element && event.target.closest("summary")?.parentElement;
  if (details instanceof HTMLDetailsElement && main.contains(details)) unfolded.set(details.id, !details.open);
});

/** Forgets what the reader has done on the page before. */
export function reset() {
  unfolded.clear();
}

/** @param {Frame} frame */
export function draw(frame) {
  document.title = frame.title;
  document.body.classList.toggle("stale", !frame.live);
  const ids = frame.regions.map((region) => region.id);
  for (const child of [...main.children]) {
    if (!ids.includes(child.id)) child.remove();
  }
  /** @type {Element | undefined} */
  let previous;
  for (const { id, html } of frame.regions) {
    let region = document.getElementById(id);
    if (!region) {
      region = Object.assign(document.createElement("div"), { id });
      if (previous) previous.after(region);
      else main.prepend(region);
    }
    if (html !== undefined) replace(region, html);
    if (main.contains(region)) previous = region;
  }
  showTimes();
}

/**
 * @param {HTMLElement} region
 * @param {string} html It comes from the server's templates, which escape all text.
 */
function replace(region, html) {
  const focused = region.contains(document.activeElement) ? document.activeElement : null;
  if (focused instanceof HTMLInputElement && focused.type === "search") return;
  const scrolled = [...region.querySelectorAll(".scroll")].map(({ id, scrollLeft }) => ({ id, scrollLeft }));
  region.innerHTML = html;

  for (const details of region.querySelectorAll("details")) details.open = unfolded.get(details.id) ?? details.open;
  for (const { id, scrollLeft } of scrolled) document.getElementById(id)?.scrollTo(scrollLeft, 0);
  const successor = focused instanceof HTMLAnchorElement && !focused.id
    ? [...region.querySelectorAll("a")].find((link) => link.href === focused.href)
    : focused && document.getElementById(focused.id);
  successor?.focus({ preventScroll: true });
}

const relative = new Intl.RelativeTimeFormat("en", { style: "narrow" });
const absolute = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const units = [["day", 86400], ["hour", 3600], ["minute", 60]];

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    const seconds = (at.getTime() - Date.now()) / 1000;
    const [unit, length] = units.find(([, length]) => Math.abs(seconds) >= 2 * length) ?? ["second", 1];
    const text = relative.format(Math.trunc(seconds / length), unit);
    if (time.textContent !== text) Object.assign(time, { textContent: text, title: absolute.format(at) });
  }
}

setInterval(showTimes, 1000);

// Asks the user to confirm an action, and sends it. The dialog keeps the action as it was when its button
// was pressed, so the server can refuse it if the page has moved on.

import { api, element } from "./dom.js";

/** @typedef {{request: {name: string, text: string}, label: string, effect: string, prompt: string, style: string}} Action */

const dialog = element("confirm", HTMLDialogElement);
const text = element("confirm-text", HTMLInputElement);
const error = element("confirm-error", HTMLElement);
const submit = element("confirm-submit", HTMLButtonElement);
const cancel = element("confirm-cancel", HTMLButtonElement);
cancel.addEventListener("click", () => dialog.close());
// What is sent cannot be taken back, so the dialog stays for its answer.
dialog.addEventListener("cancel", (event) => cancel.disabled && event.preventDefault());

/**
 * @param {HTMLButtonElement} button One with data-confirm.
 * @param {(path: string) => void} goTo
 */
export function press(button, goTo) {
  /** @type {Action} */
  const action = JSON.parse(button.dataset.confirm ?? "");
  const label = action.label.replace("…", "");
  element("confirm-title", HTMLElement).textContent = `${label}: ${action.request.name}`;
  element("confirm-effect", HTMLElement).textContent = action.effect;
  element("confirm-prompt", HTMLElement).textContent = action.prompt;
  element("confirm-field", HTMLElement).hidden = !action.prompt;
  Object.assign(submit, { textContent: label, className: action.style || "primary" });
  text.value = error.textContent = "";

  element("confirm-form", HTMLFormElement).onsubmit = (event) => {
    event.preventDefault();
    void send(action, goTo);
  };
  // The browser gives the focus back, unless a frame has replaced the button meanwhile.
  dialog.onclose = () => {
    if (dialog.open || (document.activeElement !== document.body && !dialog.contains(document.activeElement))) return;
    (document.getElementById(button.id) ?? element("main", HTMLElement)).focus({ preventScroll: true });
  };
  if (action.effect) dialog.showModal();
  else void send(action, goTo);
}

/**
 * @param {Action} action
 * @param {(path: string) => void} goTo
 */
async function send(action, goTo) {
  submit.disabled = cancel.disabled = true;
  try {
    const response = await api("/actions", { method: "POST", body: JSON.stringify({ ...action.request, text: text.value }) });
    const answer = await response.text();
    if (response.ok) {
      dialog.close();
      if (answer) goTo(answer);
      return;
    }
    error.textContent = answer;
  } catch {
    error.textContent = "kubectl sluice ui does not answer, so it is not known whether this was done.";
  } finally {
    submit.disabled = cancel.disabled = false;
  }
  if (!dialog.open) dialog.showModal();
}

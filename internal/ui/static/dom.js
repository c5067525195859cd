// What the other scripts share. All are plain modules, typed in comments, so that they need no build.

/**
 * Returns one of page.html's elements.
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function element(id, type) {
  const found = document.getElementById(id);
  if (!(found instanceof type)) throw new Error(`the page has no ${type.name} #${id}`);
  return found;
}

/**
 * Sends a request with the launch's token. That is kept for this origin, so that it serves every tab.
 * @param {string} path
 * @param {RequestInit} options
 * @returns {Promise<Response>}
 */
export function api(path, options) {
  return fetch(`/api${path}`, { ...options, headers: { Authorization: `Bearer ${localStorage.getItem("token")}` } });
}

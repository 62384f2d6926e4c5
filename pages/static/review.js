"use strict";
// What the review pages share: requests to the server, the status line, and keys.
// An element with data-key="j ArrowRight" is clicked by either key, or focused if it takes text.
const review = (() => {
  const SECONDS_TO_ANSWER = 30;
  const token = new URLSearchParams(location.search).get("token");
  const keys = document.getElementById("keys");
  const FIELDS = "textarea, select, input:not([type=checkbox], [type=radio])";

  // Resolves to the reply, or throws an Error whose message is for the reviewer.
  async function request(path, options) {
    const url = new URL(path, location.origin);
    url.searchParams.set("token", token);
    let response, text;
    try {
      response = await fetch(url, { ...options, signal: AbortSignal.timeout(SECONDS_TO_ANSWER * 1000) });
      text = await response.text();
    } catch {
      throw new Error("The server does not answer. If it has stopped, run the same command again and open the new address.");
    }
    if (!response.ok) throw new Error(text);
    return response.headers.get("Content-Type")?.startsWith("application/json") ? JSON.parse(text) : text;
  }

  // `kind` is "saved", "problem" or nothing.
  function status(text, kind = "") {
    const line = document.getElementById("status");
    line.className = kind;
    line.textContent = text;
  }

  const get = (path) => request(path);
  const post = (path, body) =>
    request(path, { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });

  // Posts, and says in the status line whether it was saved. Resolves to the reply, or to null if it was not.
  async function save(path, body, saved = "Saved.") {
    status("Saving…");
    try {
      const reply = await post(path, body);
      status(saved, "saved");
      return reply ?? {};
    } catch (error) {
      status(`Not saved. ${error.message}`, "problem");
      return null;
    }
  }

  document.addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
    if (event.target.matches(FIELDS)) {
      if (event.key === "Escape") event.target.blur();
      return;
    }
    const within = document.querySelector("dialog[open]") ?? document;
    const target = [...within.querySelectorAll("[data-key]")].find(
      (each) => each.dataset.key.split(" ").includes(event.key) && !each.disabled && !each.closest("[hidden]"),
    );
    if (!target) return;
    event.preventDefault();
    // A key that is held down must not answer for what the reviewer has not seen.
    if (event.repeat && !("repeats" in target.dataset)) return;
    if (target.matches(FIELDS)) target.focus();
    else target.click();
  });
  document.getElementById("show-keys").addEventListener("click", () => keys.showModal());
  document.getElementById("close-keys").addEventListener("click", () => keys.close());

  return { get, post, save, status };
})();

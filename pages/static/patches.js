"use strict";
// Shows one patch at a time. Patches count from 1, and the place after the last is the summary.
(() => {
  const WORDS = { accept: "accepted", "needs-changes": "needs changes", reject: "rejected" };
  const element = (id) => document.getElementById(id);
  const view = element("patch");
  const note = element("note");
  const buttons = [...document.querySelectorAll("[data-choice]")];
  // What is on disk, and the notes that are not.
  const answers = new Map(JSON.parse(view.dataset.answers).map((answer, at) => [at + 1, answer]));
  const drafts = new Map();
  const summary = answers.size + 1;
  let current = 0;
  let busy = false;
  let loadFailed = false;
  let lastSave = Promise.resolve();

  const format = (number) => number.toLocaleString("en");
  const count = (test) => [...answers.values()].filter(test).length;

  function nextUnanswered() {
    const open = [...answers.keys()].filter((number) => !answers.get(number));
    return open.find((number) => number > current) ?? open[0] ?? summary;
  }

  function update() {
    const answered = count(Boolean);
    const left = answers.size - answered;
    const choice = answers.get(current)?.choice;
    const atSummary = current === summary;
    element("progress").value = answered;
    element("answered").textContent = `${format(answered)} answered`;
    element("number").value = answers.has(current) ? current : "";
    element("previous").disabled = current <= 1;
    element("next").disabled = atSummary;
    element("unanswered").disabled = !left;
    element("finished").hidden = !atSummary;
    view.hidden = note.hidden = element("choices").hidden = atSummary;
    element("finished-title").textContent = left ? `${format(left)} still to answer` : "You have answered every patch";
    for (const total of document.querySelectorAll("[data-total]")) {
      total.textContent = format(count((answer) => answer?.choice === total.dataset.total));
    }
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.choice === choice);
    if (element("given")) {
      element("given").textContent = choice ? `Your answer: ${WORDS[choice]}` : "Not answered";
      element("given").className = `chip ${choice ?? ""}`;
    }
  }

  // Nothing else is taken until this is done, so an answer is always about the patch on the screen.
  async function alone(work) {
    if (busy) return;
    busy = note.readOnly = document.body.ariaBusy = true;
    try {
      await work();
    } catch (error) {
      loadFailed = true;
      review.status(`Cannot show that. ${error.message}`, "problem");
    } finally {
      update();
      busy = note.readOnly = document.body.ariaBusy = false;
    }
  }

  async function show(number) {
    view.innerHTML = number === summary ? "" : await review.get(`/patches/${number}`);
    current = number;
    note.value = drafts.get(number) ?? answers.get(number)?.note ?? "";
    if (loadFailed) review.status("");
    loadFailed = false;
    offerMore();
    scrollTo(0, 0);
  }

  function offerMore() {
    const rest = view.querySelector(".diff-rest");
    if (!rest) return;
    const button = Object.assign(document.createElement("button"), { type: "button", innerHTML: "Show more <kbd>m</kbd>" });
    button.dataset.key = "m";
    button.addEventListener("click", () =>
      alone(async () => {
        rest.outerHTML = await review.get(`/patches/${current}/diff/${rest.dataset.start}`);
        offerMore();
      }),
    );
    rest.append(button);
  }

  // Saves go one after another, so the last one given is the last on disk. Resolves to whether it was saved.
  function save(choice) {
    const [number, text] = [current, note.value];
    lastSave = lastSave.then(async () => {
      const said = `Saved: patch ${format(number)} ${WORDS[choice]}${text.trim() ? ", with your note" : ""}.`;
      loadFailed = false;
      if (!(await review.save("/answers", { number, choice, note: text }, said))) return false;
      answers.set(number, { choice, note: text });
      if (drafts.get(number) === text) drafts.delete(number);
      return true;
    });
    return lastSave;
  }

  const go = (number) => alone(() => show(number));
  for (const button of buttons) {
    button.addEventListener("click", () =>
      alone(async () => {
        // Otherwise Space, which scrolls, would press the button again for the next patch.
        button.blur();
        if (answers.has(current) && (await save(button.dataset.choice))) await show(nextUnanswered());
      }),
    );
  }
  element("previous").addEventListener("click", () => go(current - 1));
  element("next").addEventListener("click", () => go(current + 1));
  element("unanswered").addEventListener("click", () => go(nextUnanswered()));
  element("number").addEventListener("focus", (event) => event.target.select());
  element("number").addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    const number = Number(event.target.value);
    event.target.blur();
    if (answers.has(number)) go(number);
  });
  element("number").addEventListener("blur", update);
  note.addEventListener("input", () => {
    if (note.value === (answers.get(current)?.note ?? "")) drafts.delete(current);
    else drafts.set(current, note.value);
  });
  note.addEventListener("blur", () => {
    if (busy || !drafts.has(current)) return;
    if (answers.get(current)) save(answers.get(current).choice);
    else review.status(`The note on patch ${format(current)} is not saved until you answer.`);
  });
  view.addEventListener("click", (event) => {
    // The key clicks it, with no pointer.
    if (event.target.id !== "statement" || event.detail) return;
    if (document.activeElement === event.target) event.target.blur();
    else event.target.focus();
  });
  addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
  go(nextUnanswered());
})();

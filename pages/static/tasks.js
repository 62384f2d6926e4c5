"use strict";
// The task review page. The review file is the only state: each change is sent as it is made.
(() => {
  const $ = (id) => document.getElementById(id);
  const WORDS = { approved: "Approved", rejected: "Rejected", restated: "Restated", stale: "Stale approval", undecided: "" };
  const rows = [...$("rows").children];
  const isOpen = (row) => ["undecided", "stale"].includes(row.dataset.decision);
  const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
  // The task on the screen: its row, its statement as published, and its entry in the review file.
  let shown = null;
  // The row that is on its way there, if any. Until it is, no decision is taken.
  let wanted = null;
  // Changes go one at a time, in the order in which they were made.
  let queue = Promise.resolve();
  const undoable = [];
  // Statements that were typed and not saved, by task.
  const drafts = new Map();

  function showRow(row) {
    row.querySelector(".decision").textContent = WORDS[row.dataset.decision];
  }

  function showTotals() {
    const decided = rows.filter((row) => !isOpen(row)).length;
    const pending = rows.filter((row) => row.dataset.pending !== "0").length;
    $("progress").value = decided;
    $("decided").textContent = `${decided.toLocaleString("en")} of ${rows.length.toLocaleString("en")} decided`;
    $("pending").textContent = pending ? `${pending.toLocaleString("en")} to publish` : "Publish";
    $("undo").disabled = !undoable.length;
  }

  function fieldText(key, values) {
    return key === "tags" ? (values.tags ?? []).join(", ") : (values.note ?? "").replaceAll("\n", " ");
  }

  function record(task, state) {
    const before = task.state;
    task.state = state;
    Object.assign(task.row.dataset, { decision: state.decision, pending: state.pending.length });
    showRow(task.row);
    showTotals();
    if (task !== shown) return;
    const pending = state.pending.length ? `to publish: ${state.pending.join(", ")}` : "";
    $("decision").dataset.decision = state.decision;
    $("decision").textContent = [WORDS[state.decision], pending].filter(Boolean).join(" · ");
    $("new-statement").hidden = state.decision !== "restated";
    $("new-statement").querySelector(".prose").textContent = state.values.statement;
    for (const [button, decision] of [["approve", "approved"], ["reject", "rejected"], ["restate", "restated"]]) {
      $(button).setAttribute("aria-pressed", state.decision === decision);
    }
    $("clear").disabled = !(state.values.approved || state.decision === "rejected");
    for (const key of ["note", "tags"]) {
      // What is being typed, or could not be saved, stays.
      if (!before || $(key).value === fieldText(key, before.values)) $(key).value = fieldText(key, state.values);
    }
  }

  const load = (row) => review.get(`/tasks/${encodeURIComponent(row.dataset.id)}`);

  async function open(row) {
    if (!row) return;
    wanted = row;
    $("task").setAttribute("aria-busy", true);
    try {
      const reply = await load(row);
      if (wanted !== row) return;
      shown?.row.removeAttribute("aria-current");
      shown = { row, statement: reply.statement };
      row.setAttribute("aria-current", true);
      // The server has escaped every text in it.
      $("task").innerHTML = reply.html;
      $("place").textContent = `${rows.indexOf(row) + 1} of ${rows.length}`;
      $("previous").disabled = row === rows[0];
      $("next").disabled = row === rows.at(-1);
      record(shown, reply.state);
      history.replaceState(null, "", `#${row.dataset.id}`);
      scrollTo(0, 0);
    } catch (error) {
      review.status(error.message, "problem");
    }
    if (wanted !== row) return;
    wanted = null;
    $("task").setAttribute("aria-busy", false);
  }

  // Resolves to the entry's values from before the change, or to null if it was not saved.
  async function send(task, action, values, saved, seen = task.state.values) {
    const id = task.row.dataset.id;
    const state = await review.save("/decisions", { id, action, values, seen }, `${saved} ${id}.`);
    // The file may have been edited by hand, and the next try must start from what it has.
    record(task, state ?? (await load(task.row).catch(() => task)).state);
    return state && seen;
  }

  function change(action, values, saved, then = () => {}) {
    const task = shown;
    if (!task || wanted) return;
    queue = queue.then(async () => {
      const before = await send(task, action, values, saved);
      const after = task.state.values;
      // Any other key that differs was edited by hand meanwhile, and is not ours to undo.
      const ours = action === "set" ? Object.keys(values) : ["decision", "approved", "statement"];
      const keys = before ? ours.filter((key) => !same(before[key], after[key])) : [];
      if (keys.length) undoable.push({ task, after, values: Object.fromEntries(keys.map((key) => [key, before[key]])) });
      showTotals();
      await then(Boolean(before), task);
    });
  }

  async function advance(isSaved, task) {
    // A note that could not be saved would be lost by moving on.
    const isUnsaved = ["note", "tags"].some((key) => $(key).value !== fieldText(key, task.state.values));
    if (!isSaved || task !== shown || wanted || isUnsaved) return;
    const at = rows.indexOf(task.row);
    const next = [...rows.slice(at + 1), ...rows.slice(0, at)].find(isOpen);
    if (next) await open(next);
    else $("applying").showModal();
  }

  function undo() {
    queue = queue.then(async () => {
      const last = undoable.at(-1);
      if (!last) return;
      if (await send(last.task, "set", last.values, "Undid the last change to", last.after)) undoable.pop();
      // One that a hand edit has overtaken can never be undone, and must not block those before it.
      else if (!same(last.task.state.values, last.after)) undoable.pop();
      await open(last.task.row);
    });
  }

  function step(by) {
    queue = queue.then(() => void open(rows[rows.indexOf(wanted ?? shown?.row) + by]));
  }

  $("approve").addEventListener("click", () => change("approve", {}, "Approved", advance));
  $("reject").addEventListener("click", () => change("reject", {}, "Rejected", advance));
  $("clear").addEventListener("click", () => change("clear", {}, "Cleared the decision on"));
  $("undo").addEventListener("click", undo);
  $("next").addEventListener("click", () => step(1));
  $("previous").addEventListener("click", () => step(-1));

  for (const key of ["note", "tags"]) {
    const field = $(key);
    field.addEventListener("keydown", (event) => event.key === "Enter" && !event.isComposing && field.blur());
    field.addEventListener("blur", () => {
      const text = field.value;
      if (!shown || text === fieldText(key, shown.state.values)) return;
      const value = key === "note" ? text : text.split(",").map((tag) => tag.trim()).filter(Boolean);
      change("set", { [key]: value }, `Saved the ${key} of`, (isSaved, task) => {
        if (isSaved && task === shown && field.value === text) field.value = fieldText(key, task.state.values);
      });
    });
  }

  const statementOf = (task) => task.state.values.statement ?? task.statement;
  $("restate").addEventListener("click", () => {
    if (!shown || wanted) return;
    $("statement").value = drafts.get(shown.row) ?? statementOf(shown);
    $("loses-repair").hidden = !("mended" in $("about").dataset);
    $("restating-problem").hidden = true;
    $("restating").showModal();
    $("statement").focus();
  });
  $("statement").addEventListener("input", () => drafts.set(shown.row, $("statement").value));
  $("statement").addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $("save-statement").click();
  });
  $("save-statement").addEventListener("click", () => {
    const statement = $("statement").value.trim();
    if (statement === statementOf(shown).replaceAll("\r\n", "\n").trim()) return $("restating").close();
    change("restate", { statement }, statement ? "Restated" : "Took back the statement of", (isSaved, task) => {
      Object.assign($("restating-problem"), { hidden: isSaved, textContent: $("status").textContent });
      if (!isSaved) return;
      drafts.delete(task.row);
      $("restating").close();
    });
  });

  $("task").addEventListener("click", (event) => {
    const button = event.target.closest(".enlarge");
    if (!button) return;
    const isLarge = button.getAttribute("aria-pressed") === "true";
    for (const each of document.querySelectorAll(".enlarge")) each.setAttribute("aria-pressed", each === button && !isLarge);
    button.closest("section").focus();
  });

  function filter() {
    const words = $("filter").value.toLowerCase().split(/\s+/);
    for (const row of rows) {
      const text = `${row.textContent} ${row.dataset.decision}`.toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
    $("matches").textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
  }
  $("show-list").addEventListener("click", () => {
    filter();
    $("list").showModal();
    $("filter").select();
    shown?.row.scrollIntoView({ block: "center" });
  });
  $("filter").addEventListener("input", filter);
  $("list").addEventListener("keydown", (event) => {
    const buttons = rows.filter((row) => !row.hidden).map((row) => row.firstElementChild);
    const by = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (by) (buttons[buttons.indexOf(event.target) + by] ?? $("filter")).focus();
    else if (event.key === "Enter" && event.target === $("filter")) buttons[0]?.click();
    else if (event.key === "Escape") $("list").close();
    else return;
    event.preventDefault();
  });
  $("rows").addEventListener("click", (event) => {
    $("list").close();
    open(event.target.closest("li"));
  });
  $("show-apply").addEventListener("click", () => $("applying").showModal());
  for (const button of document.querySelectorAll("[data-close]")) {
    button.addEventListener("click", () => button.closest("dialog").close());
  }
  // A text box that keeps the focus after its dialog has closed would swallow the next key.
  for (const dialog of document.querySelectorAll("dialog")) {
    dialog.addEventListener("close", () => dialog.contains(document.activeElement) && document.activeElement.blur());
  }

  rows.forEach(showRow);
  showTotals();
  open(rows.find((row) => `#${row.dataset.id}` === location.hash) ?? rows.find(isOpen) ?? rows[0]);
})();

// Preloaded into a file of node:test tests: leave out the unwanted ones, and say which one starts.
//
// node:test has no way to select tests by their whole name, and its reporters hear of a start too late to name
// a loop that never ends. Its tests are async resources, which is how their class is reached.
"use strict";

const { createHook } = require("async_hooks");
const { isMainThread } = require("worker_threads");
const { offerCanary } = require("../canary.cjs");
const { advance } = require("../clock.cjs");
const { isWanted, job, loadError, namer, send } = require("../job.cjs");
const { offerProbe, started } = require("../probe.cjs");

// After this many ticks with no test or hook running, only something that a test left open keeps us alive.
const IDLE_TICKS = 8;
const TICK_MS = 250;

const name = namer(job.file);
const { exit } = process;
let running = 0;
let idle = null;

const titlesOf = (test) => (test.parent ? [...titlesOf(test.parent), test.name] : []);
const isSubtest = ({ parent }) => Boolean(parent.parent) && (parent.constructor.name === "Test" || isSubtest(parent));

/** A test's result takes in its subtests', so they run together or not at all. */
function runs(test, id) {
  if (job.skip.includes(id)) return false;
  const prefix = `${job.file}::${titlesOf(test).join(" > ")} > `;
  return isWanted(id) || isSubtest(test) || job.tests.some((other) => other.startsWith(prefix));
}

function intercept(prototype) {
  const { run } = prototype;
  prototype.run = async function () {
    let ended = () => {};
    if (this.parent && this.constructor.name === "Test") {
      const id = name(titlesOf(this));
      if (runs(this, id)) {
        send("collected", { tests: [id] });
        ended = started(id);
      } else Object.assign(this, { fn: () => {}, skipped: true });
    }
    running += 1;
    try {
      return await run.apply(this, arguments);
    } finally {
      ended();
      running -= 1;
      idle = 0;
    }
  };
}

if (isMainThread) {
  const hook = createHook({
    init(id, type, trigger, resource) {
      if (type !== "Test" || resource.constructor.name !== "Test") return;
      hook.disable();
      intercept(Object.getPrototypeOf(resource));
    },
  }).enable();
  setInterval(() => idle !== null && !running && ++idle > IDLE_TICKS && exit.call(process), TICK_MS).unref();
  process.on("uncaughtExceptionMonitor", (error) => idle === null && !running && loadError(job.file, error));
  // A process that a test forks would inherit these.
  process.execArgv = process.execArgv.slice(3);
  advance(globalThis, job.daysAhead);
  offerCanary(globalThis, job.canary, (...given) => require("node:test")(...given));
  offerProbe(globalThis);
  send("collected", { tests: [] });
}

// In a Vitest worker, before each file: leave out the unwanted tests, and say which one starts.
"use strict";

const { join } = require("path");
const { offerCanary } = require("../canary.cjs");
const { advance } = require("../clock.cjs");
const { fileId, isWanted, job, keepCompiled, send, sendLines } = require("../job.cjs");
const { offerProbe, started } = require("../probe.cjs");
const { testsOf } = require("./tasks.cjs");

function select(file) {
  const tests = testsOf(file);
  send("collected", { tests: tests.map(({ id }) => id) });
  const running = new Set([file]);
  for (const { task, suites, id } of tests) {
    task.retry = 0;
    if (isWanted(id) && !job.daysAhead) [task, ...suites].forEach((each) => running.add(each));
  }
  for (const each of tests.flatMap(({ task, suites }) => [task, ...suites])) {
    if (!running.has(each)) each.mode = "skip";
    // The probe takes an assertion to be of the test that started last.
    if (job.observes) each.concurrent = false;
  }
  return new Map(tests.map(({ task, id }) => [task.id, id]));
}

function attach(vitest, scope) {
  if (job.tracing) {
    require("../tracer.cjs");
    process.env.NODE_OPTIONS = `--require ${join(__dirname, "../trace_process.cjs")} ${process.env.NODE_OPTIONS || ""}`;
  }
  advance(scope, job.daysAhead);
  offerCanary(scope, job.canary, vitest.test);
  offerProbe(scope);
  let file;
  let ids;
  // Vitest reads a hook's named parameters as fixtures, and has moved the suite from the first to the second.
  vitest.beforeAll(function () {
    file = [...arguments].reverse().find((given) => given && given.filepath);
    ids = select(file);
  });
  vitest.beforeEach(function () {
    const task = arguments[0] && (arguments[0].task || arguments[0].meta);
    if (task && ids.has(task.id)) started(ids.get(task.id));
  });
  vitest.afterAll(() => {
    sendLines(fileId(file.filepath));
    keepCompiled();
  });
}

module.exports = { attach };

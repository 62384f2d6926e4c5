// Select and report one file's tests through the events of jest-circus, the framework since Jest 27.
"use strict";

const { isWanted, job, namer, result, send } = require("../job.cjs");
const { started } = require("../probe.cjs");

function testsOf(block, titles = []) {
  // Before Jest 26, tests were not among the children.
  return [...new Set([...block.children, ...(block.tests || [])])].flatMap((child) =>
    child.children ? testsOf(child, [...titles, child.name]) : [{ test: child, titles: [...titles, child.name] }],
  );
}

const thrown = (error) => (Array.isArray(error) ? error[0] || error[1] : error);

function attach(file, environment) {
  const ids = new Map();
  const begun = new Set();
  const handlers = {
    run_start(event, state) {
      const name = namer(file);
      state.hasFocusedTests = false;
      for (const { test, titles } of testsOf(state.rootDescribeBlock)) {
        ids.set(test, name(titles));
        if (job.daysAhead || !isWanted(ids.get(test))) test.mode = "skip";
        // The probe takes an assertion to be of the test that started last.
        if (job.observes) test.concurrent = false;
      }
      send("collected", { tests: [...ids.values()] });
    },
    test_start: ({ test }) => started(ids.get(test)),
    test_fn_start: ({ test }) => test.errors.length || begun.add(test),
    test_skip: ({ test }) => result(ids.get(test), "skipped"),
    test_todo: ({ test }) => result(ids.get(test), "skipped"),
    test_done({ test }) {
      const failure = begun.has(test) ? "failed" : "error";
      const success = test.failing || !begun.has(test) ? "skipped" : "passed";
      result(ids.get(test), test.errors.length ? failure : success, test.duration, thrown(test.errors[0]));
    },
    hook_failure({ hook, describeBlock, error }) {
      if (hook.type !== "afterAll") return;
      for (const { test } of testsOf(describeBlock)) if (begun.has(test)) result(ids.get(test), "failed", 0, error);
    },
  };
  const own = environment.handleTestEvent;
  environment.handleTestEvent = (event, state) => {
    if (handlers[event.name]) handlers[event.name](event, state);
    return own && own.call(environment, event, state);
  };
}

module.exports = { attach };

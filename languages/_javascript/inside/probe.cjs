// Report each assertion of an instrumented test file: its subject's value, and whether it held.
"use strict";

const { gist, job, send } = require("./job.cjs");
const { shown } = require("./values.cjs");

const PROBE = "__fixmineProbe";
// For each assertion of a test: how many evaluations are reported, and how many more if they fail.
const FIRST = 100;
const MORE_FAILURES = 50;

// It is loaded now, since a test may mock the file system.
const tracer = job.observes && job.tracing ? require("./tracer.cjs") : null;
const running = [];
// The code that made each object or function in a table of cases.
const sources = new WeakMap();

const isThenable = (value) => Boolean(value) && typeof value.then === "function";
const linesRun = () => (tracer ? tracer.take().lines : []);

/** Announce a test. Returns a function for when it ends, which only a runner that has subtests needs to call. */
function started(test) {
  send("start", { test });
  if (!job.observes) return () => {};
  const entry = { test, counts: new Map() };
  running.push(entry);
  if (tracer) send("lines", { file: test.split("::", 1)[0], ...tracer.take() });
  return () => running.splice(running.indexOf(entry), 1);
}

/** One evaluation of an assertion. The instrumented code hands its subject to one of the last four methods. */
class Evaluation {
  constructor({ key, variables }) {
    const { test, counts } = running[running.length - 1] || { test: "", counts: new Map() };
    if (!counts.has(key)) counts.set(key, { all: 0, moreFailures: 0 });
    this.count = counts.get(key);
    this.fields = { test, key, number: this.count.all++, variables: {} };
    this.subject = null;
    this.isPending = false;
    for (const [code, read] of variables) {
      try {
        this.fields.variables[code] = shown(read(), sources);
      } catch (notSet) {}
    }
  }

  /** It may never end, so it is reported now as well. */
  postpone() {
    this.isPending = this.fields.number < FIRST;
    if (this.isPending) send("observed", { ...this.fields, held: true });
  }

  end(held, error) {
    if (this.fields.number >= FIRST && (held || this.count.moreFailures++ >= MORE_FAILURES)) return;
    const failure = held ? "" : gist(error);
    const subject = this.subject || { error: failure };
    send("observed", { ...this.fields, ...subject, held, failure, lines: linesRun(), ended: this.isPending });
  }

  value(value) {
    this.subject = { value: shown(value) };
    return value;
  }

  raised(error) {
    this.subject = { error: gist(error) || shown(error) };
    throw error;
  }

  call(subject) {
    if (typeof subject !== "function") return this.value(subject);
    return () => {
      try {
        return this.value(subject());
      } catch (error) {
        return this.raised(error);
      }
    };
  }

  promise(subject) {
    if (typeof subject === "function") return () => this.promise(this.call(subject)());
    if (!isThenable(subject)) return this.value(subject);
    return subject.then(
      (value) => this.value(value),
      (error) => this.raised(error),
    );
  }

  callback(callback) {
    const evaluation = this;
    this.hasCallback = true;
    this.postpone();
    return function (error) {
      evaluation.end(!error, error);
      return callback.apply(this, arguments);
    };
  }
}

/** Jest's snapshot matchers put their failures here, and throw nothing. */
function suppressed(scope) {
  try {
    return scope.expect.getState().suppressedErrors || [];
  } catch (notJest) {
    return [];
  }
}

/** `waits`: a promise that the assertion gives is part of it. `throws`: the test needs its failure. */
function observe(scope, options, assertion) {
  const evaluation = new Evaluation(options);
  const known = suppressed(scope).length;
  const failed = (error) => {
    evaluation.end(false, error);
    if (options.throws || evaluation.hasCallback) throw error;
  };
  const returned = (result) => {
    const [error] = suppressed(scope).slice(known);
    if (!evaluation.hasCallback) evaluation.end(!error, error);
    return result;
  };
  let result;
  try {
    result = assertion(evaluation);
  } catch (error) {
    return failed(error);
  }
  if (!options.waits || !isThenable(result)) return returned(result);
  evaluation.postpone();
  return result.then(returned, failed);
}

/** Define in `scope` the function that instrumented files call. */
function offerProbe(scope) {
  const value = (options, assertion) => observe(scope, options, assertion);
  value.written = (code, cell) => {
    if (Object(cell) === cell) sources.set(cell, code);
    return cell;
  };
  if (job.observes) Object.defineProperty(scope, PROBE, { value, configurable: true });
}

module.exports = { offerProbe, started };

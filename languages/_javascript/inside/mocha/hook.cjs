// Required by Mocha: load the selected files one by one, and report on the events of its runner.
"use strict";

const { join, resolve } = require("path");
const { offerCanary } = require("../canary.cjs");
const { SCRIPT, declaresTests } = require("../checkout.cjs");
const { advance } = require("../clock.cjs");
const { fileId, finished, isSelected, isWanted, job, loadError, namer, result, send, sendLines } = require("../job.cjs");
const { offerProbe, started } = require("../probe.cjs");
const { outputsOf } = require("../selector.cjs");

const exported = require(job.mocha);
const Mocha = exported.default || exported;
const { loadFiles, loadFilesAsync, ui } = Mocha.prototype;
const { run } = Mocha.Runner.prototype;
const { exit } = process;
let style;

/** Files with no tests stay, as they may set things up for the others. */
function chosen(mocha) {
  const found = [...new Set(mocha.files.map((file) => resolve(file)))].filter((file) => file !== __filename);
  const first = [].concat(mocha.options.file || []).map((file) => resolve(file));
  const kept = found.filter((file) => isSelected(fileId(file)) || first.includes(file) || !declaresTests(file));
  const known = new Set(found.map(fileId));
  const more = (job.files || []).filter((file) => !known.has(file) && isSelected(file) && SCRIPT.test(file));
  return [...kept, ...more.filter(declaresTests).map((file) => join(job.root, outputsOf(job, file)[0] || file))];
}

/** Yields once for each file, to be loaded; takes back the error, if it failed. */
function* loading(mocha) {
  send("collected", { tests: [] });
  process.exit = (status) => {
    throw new Error(`process.exit(${status}) was called`);
  };
  for (const file of chosen(mocha)) {
    const { suites, tests } = mocha.suite;
    const lengths = [suites.length, tests.length];
    mocha.files = [file];
    const failure = yield;
    if (!failure) continue;
    loadError(fileId(file), failure.error);
    [suites.length, tests.length] = lengths;
    // The interface would put the next file's tests inside the suite that threw.
    ui.call(mocha, style || mocha.options.ui);
  }
  mocha.files = [];
}

Mocha.prototype.ui = function (name) {
  style = name;
  return ui.call(this, name);
};

Mocha.prototype.loadFiles = function (done) {
  const files = loading(this);
  for (let failure; !files.next(failure).done; ) {
    try {
      failure = void loadFiles.call(this);
    } catch (error) {
      failure = { error };
    }
  }
  if (done) done();
};

if (loadFilesAsync) {
  Mocha.prototype.loadFilesAsync = async function (options) {
    const files = loading(this);
    for (let failure; !files.next(failure).done; ) {
      failure = await loadFilesAsync.call(this, options).then(
        () => null,
        (error) => ({ error }),
      );
    }
    this.lazyLoadFiles ? this.lazyLoadFiles(true) : (this.loadAsync = true);
  };
}

const testsOf = (suite) => [...suite.tests, ...suite.suites.flatMap(testsOf)];
const titlesOf = (each) => (each.root ? [] : [...titlesOf(each.parent), each.title]);
const fileOf = (each) => (each.file ? fileId(each.file) : each.parent ? fileOf(each.parent) : "");

function prune(suite, keeps) {
  suite.bail(false);
  Object.assign(suite, { _onlyTests: [], _onlySuites: [], tests: suite.tests.filter(keeps) });
  suite.tests.forEach((test) => test.retries(0));
  suite.suites.forEach((inner) => prune(inner, keeps));
}

function report(runner, ids) {
  const ended = new Set();
  let current;
  let file = "";
  // A test that is retried runs as a copy of itself.
  const own = (test) => (ids.has(test) ? test : current);
  const end = (test, status, error) => {
    if (!ids.has(test)) return;
    ended.add(test);
    result(ids.get(test), status, test.duration, error);
  };
  const enter = (each) => {
    if (each.root || fileOf(each) === file) return;
    sendLines(file);
    file = fileOf(each);
  };
  runner.on("suite", enter);
  runner.on("test", (test) => {
    enter(test);
    current = own(test);
    started(ids.get(current) || "");
  });
  runner.on("pass", (test) => end(own(test), "passed"));
  runner.on("pending", (test) => end(test, "skipped"));
  runner.on("retry", (test, error) => end(own(test), "failed", error));
  runner.on("fail", (failed, error) => {
    if (failed.type !== "hook") return end(failed.type === "test" ? own(failed) : current, "failed", error);
    for (const test of testsOf(failed.parent)) {
      const spoiled = /^"after all"/.test(failed.title) || (/^"after each"/.test(failed.title) && test === current);
      if (!ended.has(test)) end(test, "error", error);
      else if (spoiled) end(test, "failed", error);
    }
  });
  runner.on("end", () => {
    sendLines(file);
    process.exit = exit;
    finished();
  });
}

Mocha.Runner.prototype.run = function () {
  // A Mocha that a test makes is left as it is.
  Object.assign(Mocha.prototype, { loadFiles, loadFilesAsync, ui });
  Mocha.Runner.prototype.run = run;
  const namers = new Map();
  const ids = new Map();
  for (const test of testsOf(this.suite).filter((each) => isSelected(fileOf(each)))) {
    if (!namers.has(fileOf(test))) namers.set(fileOf(test), namer(fileOf(test)));
    ids.set(test, namers.get(fileOf(test))(titlesOf(test)));
  }
  send("collected", { tests: [...ids.values()] });
  prune(this.suite, (test) => !job.daysAhead && ids.has(test) && isWanted(ids.get(test)));
  Object.assign(this, { forbidOnly: false, forbidPending: false, hasOnly: false });
  // The repository's own `grep` must not keep the canary from running.
  const { _grep: grep, _invert: invert } = this;
  if (job.canary && grep !== this._defaultGrep) {
    this._grep = { test: (title) => (title.trim() === job.canary ? !invert : grep.test(title)) };
  }
  report(this, ids);
  return run.apply(this, arguments);
};

advance(globalThis, job.daysAhead);
offerCanary(globalThis, job.canary);
offerProbe(globalThis);

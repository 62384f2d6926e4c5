// Inside a runner's process: which tests are wanted, what they are called, and how to report on them.
"use strict";

const { openSync, readFileSync, writeSync } = require("fs");
const modules = require("module");
const { join, relative } = require("path");
const { selector, sourceOf } = require("./selector.cjs");

// Tests replace these with mocks, so they are taken before any has run.
const { stringify } = JSON;
const job = JSON.parse(readFileSync(process.env.FIXMINE_JOB, "utf8"));
const journal = openSync(join(job.scratch, "events"), "a");
const listed = job.tests && new Set(job.tests);
const skip = new Set(job.skip);
const isSelected = selector(job);

const wellFormed = (text) => Buffer.from(text).toString();

function send(event, fields) {
  writeSync(journal, `${stringify({ event, ...fields })}\n`);
}

/** The path that ids start with, for a file that a runner loads. */
function fileId(absolute) {
  return sourceOf(job, relative(job.root, absolute));
}

/** A function from titles to an id, to be called once for each test of a file, in order. */
function namer(file) {
  const counts = new Map();
  return (titles) => {
    const plain = wellFormed(`${file}::${titles.join(" > ")}`);
    let id = plain;
    while (counts.has(id)) {
      counts.set(plain, counts.get(plain) + 1);
      id = `${plain} #${counts.get(plain)}`;
    }
    counts.set(id, 1);
    return id;
  };
}

function isWanted(id) {
  return id.endsWith(`::${job.canary}`) || (!skip.has(id) && (!listed || listed.has(id)));
}

/** The error, for people. No result is read from it. */
function gist(error) {
  let text = "an error that cannot be shown";
  try {
    text = error && error.message ? `${error.name || "Error"}: ${error.message}` : String(error || "");
  } catch (unprintable) {}
  return wellFormed(text.replace(/\u001b\[[\d;]*m/g, "").trim().slice(0, 300));
}

function result(test, status, milliseconds, error) {
  send("result", { test, status, seconds: (milliseconds || 0) / 1000, message: gist(error) });
}

function loadError(file, error) {
  send("load-error", { file, message: gist(error) });
}

/** Our processes are killed, not left to exit, which is when Node would write this. */
function keepCompiled() {
  if (modules.flushCompileCache) modules.flushCompileCache();
}

function finished() {
  keepCompiled();
  send("finished");
}

/** Report the wanted lines that have run since the last call, as run by this file's tests. */
function sendLines(file) {
  if (job.tracing) send("lines", { file, ...require("./tracer.cjs").take() });
}

module.exports = {
  job,
  fileId,
  finished,
  gist,
  isSelected,
  isWanted,
  keepCompiled,
  loadError,
  namer,
  result,
  send,
  sendLines,
};

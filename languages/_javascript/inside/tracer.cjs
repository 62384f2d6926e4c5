// Tell which of the wanted lines have run, from V8's count of each block. Loading this starts the counting.
"use strict";

const { readFileSync } = require("fs");
const { Session } = require("inspector");
const { join, relative } = require("path");
const { job } = require("./job.cjs");
const { mappedPlaces, plainPlaces, readMap, toPath } = require("./source_maps.cjs");

const session = new Session();
const scripts = new Map();
const wanted = new Map(Object.entries(job.trace).map(([file, numbers]) => [file, linesOf(file, numbers)]));

function linesOf(file, numbers) {
  let lines = [];
  try {
    lines = readFileSync(join(job.root, file), "utf8").replace(/^\uFEFF/, "").split("\n");
  } catch (absent) {}
  return new Map(numbers.map((number) => [number, lines[number - 1] || ""]));
}

/** A session with one's own thread answers at once. */
function ask(method, parameters) {
  let answer;
  session.post(method, parameters, (error, value) => (answer = { error, value }));
  if (answer.error) throw answer.error;
  return answer.value;
}

function textOf(scriptId) {
  // It stays on: turning it off would throw away the counters.
  if (!scripts.size) {
    ask("Debugger.enable");
    ask("Debugger.setSkipAllPauses", { skip: true });
  }
  return ask("Debugger.getScriptSource", { scriptId }).scriptSource;
}

/** The source files in a script, and the offsets of their wanted lines: null where those cannot be told. */
function study(scriptId, file) {
  const text = textOf(scriptId);
  const map = readMap(text, join(job.root, file));
  if (!map) return { files: [file], places: wanted.has(file) ? plainPlaces(text, wanted.get(file)) : null };
  const files = wanted.has(file) && map.files.length === 1 ? [file] : map.files.map((each) => relative(job.root, each));
  const isOriginal = wanted.has(file) ? files.includes(file) : !files.includes(file);
  return { files, places: isOriginal ? mappedPlaces(text, map, files.map((each) => wanted.get(each))) : null };
}

/** The innermost range decides. A function that an earlier report had, and this one lacks, did not run. */
function rangesOf(script, functions) {
  const span = ({ startOffset, endOffset }) => `${startOffset} ${endOffset}`;
  const fresh = new Set(functions.map(({ ranges }) => span(ranges[0])));
  functions.forEach(({ ranges }) => script.functions.set(span(ranges[0]), { ...ranges[0], count: 0 }));
  const idle = [...script.functions].filter(([key]) => !fresh.has(key)).map(([, range]) => range);
  const size = (range) => range.endOffset - range.startOffset;
  return [...idle, ...functions.flatMap(({ ranges }) => ranges)].reverse().sort((a, b) => size(a) - size(b));
}

function measure(report) {
  for (const { scriptId, url, functions } of ask("Profiler.takePreciseCoverage").result) {
    const file = /^(file:\/\/)?\//.test(url) ? relative(job.root, toPath(url)) : "";
    if (!wanted.has(file) && !(file in job.outputs)) continue;
    if (!scripts.has(scriptId)) scripts.set(scriptId, { ...study(scriptId, file), functions: new Map() });
    const script = scripts.get(scriptId);
    if (!script.places) {
      report[wanted.has(file) || wanted.has(job.outputs[file]) ? "failed" : "blind"] = true;
      continue;
    }
    report.seen.push(...script.files.filter((each) => wanted.has(each)));
    const ranges = rangesOf(script, functions);
    for (const [source, line, offset] of script.places) {
      const range = ranges.find(({ startOffset, endOffset }) => startOffset <= offset && offset < endOffset);
      if (range && range.count) report.lines.push([script.files[source], line]);
    }
  }
}

/** What ran since the last call. `blind`: so did built code with no map. `failed`: a wanted file cannot be read. */
function take() {
  const report = { lines: [], seen: [], blind: false, failed: false };
  try {
    measure(report);
  } catch (error) {
    report.failed = true;
  }
  return report;
}

session.connect();
ask("Profiler.enable");
ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });

module.exports = { take };

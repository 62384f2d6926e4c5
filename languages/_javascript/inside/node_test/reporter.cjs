// The reporter for one file of node:test tests. Its events come in the order in which the tests were defined.
"use strict";

const { job, loadError, namer, result, send } = require("../job.cjs");

function statusOf(passed, { skip, todo, expectFailure, details: { error } }) {
  if ([skip, todo, expectFailure].some((mark) => mark !== undefined && mark !== false)) return "skipped";
  if (passed) return "passed";
  const neverBegan = error.failureType === "hookFailed" && /before/.test(error.message);
  return neverBegan || error.failureType === "cancelledByParent" ? "error" : "failed";
}

module.exports = async function* report(events) {
  const name = namer(job.file);
  const ids = [];
  const open = [];
  for await (const { type, data } of events) {
    if (type === "test:start") open.splice(data.nesting, Infinity, { title: data.name, first: ids.length });
    if (type !== "test:pass" && type !== "test:fail") continue;
    const { error, duration_ms: duration } = data.details;
    const cause = error && (error.cause || error);
    const isFile = data.nesting === 0 && (data.name === "<root>" || data.name === process.argv[1]);
    if (data.details.type === "suite" || isFile) {
      const inside = ids.slice(isFile ? 0 : open[data.nesting].first);
      if (error && error.failureType === "hookFailed") inside.forEach((id) => result(id, "failed", 0, cause));
      else if (error && error.failureType === "testCodeFailure") loadError(job.file, cause);
      continue;
    }
    const id = name(open.slice(0, data.nesting + 1).map(({ title }) => title));
    ids.push(id);
    send("collected", { tests: [id] });
    result(id, statusOf(type === "test:pass", data), duration, cause);
  }
};

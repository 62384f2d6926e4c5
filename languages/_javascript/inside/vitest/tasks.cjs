// The tests in one of Vitest's file tasks. Its workers and its reporter must name them alike.
"use strict";

const { fileId, namer } = require("../job.cjs");

/** Each test's task, id, and the file and suites around it. */
function testsOf(file) {
  const name = namer(fileId(file.filepath));
  const below = (suites) =>
    suites[suites.length - 1].tasks.flatMap((task) => {
      if (task.tasks) return below([...suites, task]);
      return [{ task, suites, id: name([...suites.slice(1), task].map((each) => each.name)) }];
    });
  return below([file]);
}

module.exports = { testsOf };

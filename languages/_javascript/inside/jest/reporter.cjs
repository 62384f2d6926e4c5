// Jest's reporter, for what its frameworks do not see: files that fail to load, and the end of the run.
"use strict";

const { fileId, finished, isSelected, loadError, send } = require("../job.cjs");

module.exports = class Reporter {
  onRunStart() {
    send("collected", { tests: [] });
  }

  onTestResult(test, { testExecError, testResults }) {
    const file = fileId(test.path);
    if (testExecError && !testResults.length && isSelected(file)) loadError(file, testExecError);
  }

  onRunComplete() {
    finished();
  }

  getLastError() {}
};

// Preloaded while tracing, so that the programs that tests start are traced too.
"use strict";

if (process.env.FIXMINE_JOB) {
  const { job, sendLines } = require("./job.cjs");
  require("./tracer.cjs");
  process.on("exit", () => sendLines(job.file || ""));
}

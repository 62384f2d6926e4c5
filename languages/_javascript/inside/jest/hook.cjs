// Preloaded into Jest: wrap its test framework, with no change to the repository's config.
"use strict";

const Module = require("module");

const FRAMEWORK = /^\/.*\/jest-(circus\/(build\/)?runner|jasmine2\/build\/index)\.js$/;
const load = Module._load;

function wrapped(framework, kind) {
  const { offerCanary } = require("../canary.cjs");
  const { advance } = require("../clock.cjs");
  const { fileId, isSelected, job, sendLines } = require("../job.cjs");
  const { offerProbe } = require("../probe.cjs");
  const { attach } = require(`./${kind}.cjs`);
  // A Jest that a test starts is none of our business.
  process.env.NODE_OPTIONS = (process.env.NODE_OPTIONS || "").replace(`--require ${__filename}`, "");

  return async (globalConfig, config, environment, runtime, testPath, ...rest) => {
    const file = fileId(testPath);
    if (!isSelected(file)) throw new Error("not selected");
    const scope = environment.global;
    // Every file runs in this one process.
    scope.process.exit = (status) => {
      throw new Error(`process.exit(${status}) was called`);
    };
    advance(scope, job.daysAhead);
    offerCanary(scope, job.canary);
    offerProbe(scope);
    attach(file, environment, runtime, testPath);
    try {
      return await framework(globalConfig, config, environment, runtime, testPath, ...rest);
    } finally {
      sendLines(file);
    }
  };
}

Module._load = function (request) {
  const loaded = load.apply(this, arguments);
  if (!FRAMEWORK.test(request)) return loaded;
  return wrapped(loaded.default || loaded, request.includes("/jest-circus/") ? "circus" : "jasmine");
};

// Select and report one file's tests through a reporter for jest-jasmine2, the framework up to Jest 26.
"use strict";

const { isWanted, job, namer, result, send } = require("../job.cjs");
const { started } = require("../probe.cjs");

const { now } = Date;

function specsOf(suite, titles = []) {
  return suite.children.flatMap((child) => {
    const own = [...titles, child.description];
    return child.children ? specsOf(child, own) : [{ spec: child, titles: own }];
  });
}

function watch(file, jasmine) {
  const name = namer(file);
  const ids = new Map();
  for (const { spec, titles } of specsOf(jasmine.topSuite())) {
    ids.set(spec.id, name(titles));
    if (job.daysAhead || !isWanted(ids.get(spec.id))) spec.pend();
  }
  send("collected", { tests: [...ids.values()] });
  let began;
  jasmine.addReporter({
    specStarted({ id }) {
      began = now();
      started(ids.get(id));
    },
    specDone({ id, status, failedExpectations: [failure] }) {
      const known = status === "passed" || status === "failed";
      result(ids.get(id), known ? status : "skipped", now() - began, failure && failure.message);
    },
  });
}

/** Jasmine is made just before the file is loaded, and started just after. */
function attach(file, environment, runtime, testPath) {
  for (const method of ["requireModule", "unstable_importModule"].filter((name) => runtime[name])) {
    const load = runtime[method];
    runtime[method] = function (from, name) {
      if (from === testPath && !name) {
        const scope = environment.global;
        const jasmine = scope.jasmine.getEnv();
        const { execute } = jasmine;
        Object.assign(scope, { fit: scope.it, fdescribe: scope.describe });
        jasmine.execute = function () {
          watch(file, jasmine);
          return execute.apply(this, arguments);
        };
      }
      return load.apply(this, arguments);
    };
  }
}

module.exports = { attach };

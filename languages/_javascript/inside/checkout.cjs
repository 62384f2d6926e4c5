// Get the test files ready. The checkout is a copy that ends with the run, so they are edited in place.
"use strict";

const fs = require("fs");
const path = require("path");

const SCRIPT = /\.[cm]?[jt]sx?$/;
const TEST_PATH = /(^|[/._-])(tests?|specs?|__tests__)[/._-]/i;
const DECLARES = /(^|[^\w.$])(describe|it|test|suite|context|specify)(\.\w+)*\s*[(`]/;
const FOCUS = /^([ \t]*(?:await )?(?:describe|it|test|suite|context|specify)(?:\.\w+)*?)\.only(?=\s*[.(])/gm;
const MARK = "__fixminePlant";

/** Every file but the installed packages', from `root`. */
function listFiles(root, folder = "") {
  return fs.readdirSync(path.join(root, folder), { withFileTypes: true }).flatMap((entry) => {
    const file = path.join(folder, entry.name);
    if (!entry.isDirectory()) return entry.isFile() ? [file] : [];
    return entry.name === "node_modules" || entry.name === ".git" ? [] : listFiles(root, file);
  });
}

function declaresTests(file) {
  return DECLARES.test(fs.readFileSync(file, "latin1"));
}

/** Every position stays where it was. Text in a template literal is a test's data, and is left alone. */
function unfocused(text) {
  return text.replace(FOCUS, (whole, before, at) => {
    const quoted = (text.slice(0, at).match(/(?<!\\)`/g) || []).length % 2;
    return quoted ? whole : before.padEnd(whole.length);
  });
}

/** A last line that hands the canary the file's own `it`, `expect` and `assert`, as its imports left them. */
function planting(text) {
  const isOwn = (name) => new RegExp(`function ${name}\\b|\\b${name} = (async )?(function\\b|\\([^)]*\\) =>)`).test(text);
  const isUsed = (name) => new RegExp(`(^|[^\\w.$])${name}(\\.\\w+)*\\s*[(\`]`).test(text);
  const names = ["it", "test", "specify"].filter((name) => !isOwn(name));
  const given = [names.find(isUsed) || "it", "expect", "assert"];
  const values = given.map((name) => `typeof ${name} === "undefined" ? null : ${name}`);
  return `\n;\n// @ts-ignore\nif (typeof ${MARK} === "function") ${MARK}(${values.join(", ")});\n`;
}

/** Returns the files that it edited, each with its time of change, so that the grader can tell later edits. */
function prepareTests(files, plant) {
  const edited = {};
  for (const file of files.filter((name) => SCRIPT.test(name) && (plant || TEST_PATH.test(name)))) {
    const text = fs.readFileSync(file, "latin1");
    const ready = unfocused(text) + (plant && !text.endsWith(planting(text)) ? planting(text) : "");
    if (ready === text) continue;
    fs.writeFileSync(file, ready, "latin1");
    edited[file] = String(fs.lstatSync(file, { bigint: true }).ctimeNs);
  }
  return edited;
}

module.exports = { MARK, SCRIPT, declaresTests, listFiles, prepareTests };

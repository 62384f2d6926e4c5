// Find an installed package as Node would, whatever its `exports` hide.
"use strict";

const fs = require("fs");
const path = require("path");

/** Its folder, its version as numbers, and the script of the program that has its name; or null. */
function installed(name, from) {
  const manifest = path.join(from, "node_modules", name, "package.json");
  if (!fs.existsSync(manifest)) return from === path.dirname(from) ? null : installed(name, path.dirname(from));
  const { version, bin } = JSON.parse(fs.readFileSync(manifest, "utf8"));
  const folder = path.dirname(fs.realpathSync(manifest));
  const script = typeof bin === "string" ? bin : (bin || {})[name];
  return { folder, version: version.split(".").map(parseFloat), program: script && path.join(folder, script) };
}

module.exports = { installed };

// Which files a job is about. Paths are from the repository's root.
"use strict";

/** The file that a build made this one from, or else the file itself. */
const sourceOf = (job, file) => job.outputs[file] || file;

/** The files that a build made from this one. */
const outputsOf = (job, file) => Object.keys(job.outputs).filter((output) => job.outputs[output] === file);

function selector(job) {
  const files = job.files && new Set(job.files);
  const skip = new Set(job.skip);
  const elsewhere = (file) => job.below.some((folder) => file.startsWith(`${folder}/`));
  return (file) => !skip.has(file) && (files ? files.has(file) : !elsewhere(file));
}

module.exports = { outputsOf, selector, sourceOf };

// Find where, in the text that V8 ran, a line of the original source begins.
"use strict";

const { readFileSync } = require("fs");
const path = require("path");
const { fileURLToPath } = require("url");

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
// What Vitest and Jest put before a module's first line. Its map knows nothing of that.
const WRAPPER = /^('use strict';async \([^)]*\)=>\{\{|\(\{"Object\.<anonymous>":function\([^)]*\)\{)/;

function toPath(url) {
  return url.startsWith("file://") ? fileURLToPath(url) : url.replace(/\?.*/, "");
}

/** The map that a script names, with the absolute paths of its sources as `files`; or null. */
function readMap(text, script) {
  const last = (text.match(/\/\/[#@] sourceMappingURL=[^\s"'`]+/g) || []).pop();
  if (!last) return null;
  const url = last.slice(last.indexOf("=") + 1);
  const inline = url.startsWith("data:");
  const place = inline ? script : path.resolve(path.dirname(script), url);
  try {
    const map = JSON.parse(inline ? Buffer.from(url.split(",").pop(), "base64") : readFileSync(place));
    const resolve = (source) => path.resolve(path.dirname(place), toPath(map.sourceRoot || ""), toPath(source || ""));
    return { mappings: map.mappings, files: map.sources.map(resolve) };
  } catch (unreadable) {
    return null;
  }
}

function numbers(segment) {
  const found = [];
  let value = 0;
  let shift = 0;
  for (const letter of segment) {
    const digit = DIGITS.indexOf(letter);
    value += (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      found.push(value & 1 ? -(value >>> 1) : value >>> 1);
      value = shift = 0;
    }
  }
  return found;
}

function lineStarts(text) {
  const starts = [0];
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) starts.push(at + 1);
  return starts;
}

/** A closing brace belongs to the block before it, so a line begins after any. */
const firstColumn = (line) => /^[\s}]*/.exec(line)[0].length;

/** `wanted` gives, for each of the map's files, its wanted lines' text by number. Returns [file, line, offset]. */
function mappedPlaces(text, map, wanted) {
  const starts = lineStarts(text);
  starts[0] = (WRAPPER.exec(text) || [""])[0].length;
  const best = new Map();
  let [file, line, column] = [0, 0, 0];
  map.mappings.split(";").forEach((segments, row) => {
    let offset = starts[row];
    for (const steps of segments.split(",").filter(Boolean).map(numbers)) {
      offset += steps[0];
      if (steps.length < 4) continue;
      [file, line, column] = [file + steps[1], line + steps[2], column + steps[3]];
      const original = wanted[file] && wanted[file].get(line + 1);
      if (original === undefined || column < firstColumn(original)) continue;
      const key = `${file} ${line}`;
      if (!best.has(key) || column < best.get(key).column) best.set(key, { column, place: [file, line + 1, offset] });
    }
  });
  return [...best.values()].map(({ place }) => place);
}

/** For a script with no map. Returns null unless its lines are the source's, at most with types blanked out. */
function plainPlaces(text, wanted) {
  const starts = lineStarts(text);
  const lines = text.split("\n");
  const places = [];
  for (const [number, original] of wanted) {
    const line = lines[number - 1] || "";
    const isBlanked = line.length === original.length && [...line].every((c, at) => c === original[at] || /[\s;]/.test(c));
    const at = isBlanked ? 0 : line.lastIndexOf(original);
    if (at < 0) return null;
    const column = firstColumn(original);
    if (column < original.length) places.push([0, number, starts[number - 1] + at + column]);
  }
  return places;
}

module.exports = { mappedPlaces, plainPlaces, readMap, toPath };

// Runs the test vectors of docs/manifest.md.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { batcher } from "./batch.js";
import { converter } from "./inputs.js";
import { parse, stringify } from "./json.js";

const vectors = parse(readFileSync(new URL("../../docs/manifest-vectors.json", import.meta.url), "utf8"));
const batchOf = batcher(vectors.layout);

function raw(value) {
  if (value.bytes) return Buffer.from(value.bytes, "hex");
  return value.time ? new Date(value.time) : value;
}

function written(result) {
  if (result instanceof Uint8Array) return result.toString("hex");
  return Array.isArray(result) ? result.map((number) => (Number.isNaN(number) ? null : number)) : result;
}

for (const { rule, input, cases } of vectors.inputs) {
  test(`${input.name}: ${rule}`, () => {
    const convert = converter(input);
    for (const [value, expected] of cases) {
      const wanted = typeof expected === "bigint" ? Number(expected) : expected;
      assert.deepEqual([value, written(convert(raw(value)))], [value, wanted]);
    }
  });
}

test("documents become the listed tensors", () => {
  const tensors = Object.entries(batchOf(vectors.documents)).map(([name, { data, dims }]) => {
    const flat = Array.from(data, Number);
    const rows = () => Array.from({ length: dims[0] }, (_, row) => flat.slice(row * dims[1]).slice(0, dims[1]));
    return [name, dims.length === 1 ? flat : rows()];
  });
  assert.deepEqual(Object.fromEntries(tensors), vectors.tensors);
});

for (const { rule, document, same_as } of vectors.bends) {
  test(rule, () => assert.deepEqual(batchOf([document]), batchOf([same_as])));
}

test("large integers stay exact, and text that looks like one stays text", () => {
  const text = '[18446744073709551617,-9007199254740993,"18446744073709551617",0.12345678901234568,"\\"NaN"]';
  assert.equal(stringify(parse(text)), text);
  assert.deepEqual(parse("[NaN, -Infinity, 1e3]"), [NaN, -Infinity, 1000]);
});

test("half of a surrogate pair is refused", () => {
  assert.throws(() => parse('"\\ud80012"'), /surrogate/);
  assert.equal(parse('"\\ud800\\udc00"'), "\u{10000}");
});

test("an input from a plugin is refused by name", () => {
  assert.throws(() => converter({ name: "geo", version: 1, distribution: "maps" }), /'geo' from maps/);
});

// Runs the test vectors for reshaping in docs/manifest.md.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { batcher } from "./batch.js";
import { parse } from "./json.js";

const vectors = parse(readFileSync(new URL("../../docs/manifest-reshaping.json", import.meta.url), "utf8"));
const batchOf = batcher(vectors.layout);

for (const { rule, document, same_as } of vectors.bends) {
  test(rule, () => {
    assert.deepEqual(batchOf([document]), batchOf([same_as]));
    assert.notDeepEqual(batchOf([document]), batchOf([{}]));
  });
}

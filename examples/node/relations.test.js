import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

import { batcher } from "./batch.js";

const vectors = new URL("../../docs/manifest-relation-vectors.json", import.meta.url);
const { layout, documents, numbers } = JSON.parse(readFileSync(vectors, "utf8"));

test("relations", () => {
  const tensors = batcher(layout)(documents);
  for (const { kind, own, column, group } of layout.nodes.flatMap((node) => node.relations ?? [])) {
    const { data, dims } = tensors[`level${own[0]}.cells`];
    const cells = Array.from({ length: dims[0] }, (_, row) => Number(data[row * dims[1] + column]));
    assert.deepEqual(
      cells.map((cell) => tensors[`group${group}.input0`].data[cell - 1] ?? null),
      numbers[kind],
    );
  }
});

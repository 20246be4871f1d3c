// Predictions from a hmilkit ONNX file.

import { readFile } from "node:fs/promises";
import protobuf from "protobufjs";
import { batcher } from "./batch.js";
import { toText } from "./inputs.js";
import { parse } from "./json.js";

process.env.ORT_DISABLE_TELEMETRY ??= "1"; // onnxruntime would report usage to its makers
const { default: ort } = await import("onnxruntime-node");

// onnxruntime's JavaScript API shows no metadata, so this reads that one field of the file.
const Metadata = protobuf
  .parse(`syntax = "proto3"; message Model { map<string, string> entries = 14; }`)
  .root.lookupType("Model");

export class Predictor {
  /** `options` are onnxruntime's session options. */
  static async open(path, options = {}) {
    const content = await readFile(path);
    const manifest = parse(Metadata.decode(content).entries.hmilkit ?? "{}");
    if (manifest.format !== "hmilkit-onnx" || ![1, 2].includes(manifest.version)) {
      throw new Error(`${path} is not a hmilkit-onnx file of version 1 or 2`);
    }
    return new Predictor(manifest, await ort.InferenceSession.create(content, options));
  }

  constructor(manifest, session) {
    this.manifest = manifest;
    this.session = session;
    this.batchOf = batcher(manifest.layout);
  }

  /** A row of numbers for each document. By default they are the probabilities or values. */
  async run(documents, output = this.manifest.outputs[0]) {
    const bagBy = this.manifest.reading?.bag_by;
    if (bagBy && !documents.every((document) => Array.isArray(document?.records))) {
      throw new Error(`this model takes the events of each ${JSON.stringify(bagBy)} as a list at "records"`);
    }
    const feeds = Object.entries(this.batchOf(documents)).map(([name, { type, data, dims }]) => [
      name,
      new ort.Tensor(type, data, dims),
    ]);
    const { data } = (await this.session.run(Object.fromEntries(feeds), [output]))[output];
    const width = data.length / documents.length;
    return documents.map((_, row) => Array.from(data.subarray(row * width, (row + 1) * width)));
  }

  /** `{prediction, probabilities}` for each document. Regression has no probabilities. */
  async predict(documents) {
    const { kind, classes, threshold } = this.manifest.task;
    return (await this.run(documents)).map((row) => {
      if (kind === "regression") return { prediction: row[0] };
      if (kind === "raw") return { prediction: row };
      return {
        prediction:
          kind === "multilabel"
            ? classes.filter((_, at) => row[at] >= Math.fround(threshold))
            : classes[row.reduce((best, value, at) => (value > row[best] ? at : best), 0)],
        probabilities: Object.fromEntries(classes.map((label, at) => [toText(label), row[at]])),
      };
    });
  }
}

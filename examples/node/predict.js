// node predict.js MODEL.onnx < DOCUMENTS.jsonl: writes a line of JSON for each document.

import { once } from "node:events";
import { Readable } from "node:stream";
import { parse, stringify } from "./json.js";
import { Predictor } from "./predictor.js";

/** The complete lines of each block that arrives. */
async function* linesByBlock(stream) {
  let rest = "";
  for await (const block of stream.pipeThrough(new TextDecoderStream("utf-8", { fatal: true }))) {
    const lines = block.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop();
    yield lines;
  }
  yield [rest];
}

async function main(path) {
  if (!path) throw new Error("usage: node predict.js MODEL.onnx < DOCUMENTS.jsonl");
  const predictor = await Predictor.open(path);
  let lineNumber = 0;
  const documentsOf = (line) => {
    lineNumber += 1;
    try {
      return line.trim() ? [parse(line)] : [];
    } catch (error) {
      throw new Error(`line ${lineNumber}: ${JSON.stringify(error.message)}`);
    }
  };
  for await (const lines of linesByBlock(Readable.toWeb(process.stdin))) {
    const documents = lines.flatMap(documentsOf);
    if (documents.length === 0) continue;
    const text = (await predictor.predict(documents)).map((result) => `${stringify(result)}\n`).join("");
    if (!process.stdout.write(text)) await once(process.stdout, "drain");
  }
}

await main(process.argv[2]).catch((error) => {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
});

// The standard inputs of docs/manifest-inputs.md. Each gives null for a value that it cannot use.

import { createHash } from "node:crypto";
import { toAmount } from "./amounts.js";
import { toMoment } from "./dates.js";

const DECIMAL = /^[ \t\r\n]*[+-]?(\d{1,400})?(\.\d*)?([eE][+-]?\d{1,4})?[ \t\r\n]*$/;
const isNumber = (value) => typeof value === "number" || typeof value === "bigint";
const finite = (number) => (Number.isFinite(number) ? number : null);

function parseNumber(text) {
  const [match, digits, fraction, exponent] = DECIMAL.exec(text) ?? [];
  if (!match || !(digits || fraction?.length > 1)) return null;
  return fraction || exponent ? finite(Number(text)) : BigInt(text);
}

function toNumber(value) {
  const number = typeof value === "string" ? parseNumber(value) : value;
  return isNumber(number) || typeof number === "boolean" ? finite(Number(number)) : null;
}

export function toText(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  if (value instanceof Date) return value.toISOString().replace("Z", "000Z").replace(".000000", "");
  if (typeof value !== "number") return String(value);
  if (!Number.isFinite(value)) return null;
  if (Number.isInteger(value)) return String(BigInt(value));
  return String(value).replace(
    /(\d)\.?(\d*)e-(\d+)/,
    (_, first, rest, places) => `0.${"0".repeat(places - 1)}${first}${rest}`,
  );
}

/** Equal for numbers that are one category: integers exactly, fractions at float32. */
function numberKey(number) {
  return toText(typeof number === "bigint" || Number.isInteger(number) ? number : Math.fround(number));
}

function shortened(text) {
  if (Buffer.byteLength(text) <= 256) return text;
  const start = [...text.slice(0, 80)].slice(0, 40).join("");
  return `${start}…${createHash("sha256").update(text).digest("hex").slice(0, 16)}`;
}

function number({ decimal, units = {} }) {
  const sizes = new Map([...Object.entries(units), ["", 1]]);
  return (value) => {
    const amount = decimal ? toAmount(value, decimal) : null;
    return amount ? finite(amount.number * Number(sizes.get(amount.unit))) : toNumber(value);
  };
}

function time({ order, formats = [], epoch, local }) {
  const expressions = formats.map((format) => compile(`\\A(?:${format})\\Z`));
  return (value) => {
    const count = epoch && typeof value !== "boolean" ? toNumber(value) : null;
    if (count !== null) {
      const seconds = count / epoch[0] + epoch[1];
      return Math.abs(seconds) < 1e12 ? seconds : null;
    }
    const moment = toMoment(formats.length && isNumber(value) ? toText(value) : value, order, expressions);
    return moment && moment.seconds + (local ? moment.ahead : 0);
  };
}

function category({ vocabulary }) {
  const byText = new Map(vocabulary.map((text, index) => [text, index + 1]));
  const byNumber = new Map();
  const isBoolean = vocabulary.every((text) => text === "true" || text === "false");
  for (const [text, id] of byText) {
    const number = isBoolean ? Number(text === "true") : parseNumber(text);
    if (number !== null && !byNumber.has(numberKey(number))) byNumber.set(numberKey(number), id);
  }
  return (value) => {
    const text = toText(value);
    if (text === null) return null;
    const exact = isNumber(value) ? undefined : byText.get(shortened(text));
    if (exact) return exact;
    const number = isNumber(value) ? value : parseNumber(text);
    if (number !== null) return byNumber.get(numberKey(number)) ?? 0;
    return /^(true|false)$/i.test(text) ? (byText.get(text.toLowerCase()) ?? 0) : 0;
  };
}

function vector({ size, ragged }) {
  return (given) => {
    const list = ragged ? Array.from({ length: size }, (_, at) => given[at] ?? null) : given;
    const numbers = list.length === size ? list.map(toNumber) : [];
    return numbers.some((number) => number !== null) ? numbers.map((number) => number ?? NaN) : null;
  };
}

function text() {
  return (value) => {
    const own = value instanceof Uint8Array ? value : toText(value);
    return own === null ? null : Buffer.from(own);
  };
}

const INPUTS = new Map(
  Object.entries({
    category,
    vector,
    text,
    number,
    time,
  }),
);

// Where JavaScript's regular expressions differ from Python's with re.ASCII.
const CLASSES = { "\\s": " \\t-\\r", "\\S": "\\0-\\x08\\x0e-\\x1f!-\\u{10ffff}" };
const IN_JAVASCRIPT = {
  "(?P<": "(?<",
  ".": "[^\\n]",
  $: "(?=\\n?$)",
  "\\A": "^",
  "\\Z": "$",
  "\\s": `[${CLASSES["\\s"]}]`,
  "\\S": `[${CLASSES["\\S"]}]`,
};

function compile(pattern) {
  const escaped = (token) =>
    /^\\[^\w]$/.test(token) ? `\\u{${token.codePointAt(1).toString(16)}}` : token;
  const inClass = (token) => CLASSES[token] ?? escaped(token);
  const translated = pattern.replace(/\[(?:\\.|[^\]\\])+\]|\(\?P<|\\.|[.$]/g, (token) =>
    token[0] === "[" ? token.replace(/\\./g, inClass) : (IN_JAVASCRIPT[token] ?? escaped(token)),
  );
  return new RegExp(translated, "u");
}

/** The function that computes an input of the manifest. */
export function converter({ name, version, distribution, settings }) {
  if (distribution !== "hmilkit" || version !== 1 || !INPUTS.has(name)) {
    throw new Error(`this client lacks version ${version} of the input '${name}' from ${distribution}`);
  }
  const convert = INPUTS.get(name)(settings);
  if (settings.pattern === undefined) return convert;
  const pattern = compile(settings.pattern);
  return (value) => {
    const own = toText(value);
    const match = own === null ? null : pattern.exec(own);
    const captured = match?.[match.length > 1 ? 1 : 0];
    return captured === undefined ? null : convert(captured);
  };
}

// JSON as hmilkit reads it: large integers stay exact as BigInt, and NaN and Infinity are numbers.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?|NaN|-?Infinity/g;
const BEYOND_JSON_PARSE = /^(-?\d{16,}|NaN|-?Infinity)$/;

// Such numbers travel as strings that start with half a surrogate pair, which no valid text holds.
const MARK = "\ud800";

export function parse(text) {
  const marked = text.replace(TOKEN, (token) => {
    if (/\\ud/i.test(token) && !JSON.parse(token).isWellFormed()) {
      throw new SyntaxError("a string holds half of a surrogate pair");
    }
    return BEYOND_JSON_PARSE.test(token) ? `"${MARK}${token}"` : token;
  });
  return JSON.parse(marked, (_, value) => {
    if (typeof value !== "string" || value[0] !== MARK || value.isWellFormed()) return value;
    return (/\d/.test(value) ? BigInt : Number)(value.slice(1));
  });
}

export function stringify(value) {
  const marked = JSON.stringify(value, (_, each) => (typeof each === "bigint" ? MARK + each : each));
  return marked.replace(/"\\ud800(-?\d+)"/g, "$1");
}

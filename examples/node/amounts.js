// The amount rules of docs/manifest-inputs.md.

const { raw } = String;
const CURRENCY = raw`[$£¤¥\u20a0-\u20cf]`;
const CODE = raw`USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|INR|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|Rs\.?|kr\.?`;
const MEASURE = raw`(?:[kcm]?m|ft)[23]|(?:sq |fl |°)?[A-Za-z\u00c0-\u1fff\u3040-\ud7ff]{1,12}`;
const AMOUNT = new RegExp(
  raw`^(?<sign>[+-]?)(?<before>[A-Z]{0,2}${CURRENCY}|${CODE})? ?(?<late>-?)(?<digits>\d(?:[\d.,'’ ]*\d)?) ?` +
    raw`(?<after>${CURRENCY}|[%‰°]|(?:${MEASURE})(?:/(?:${MEASURE}))?)?$`,
);
const POWERS = new Map(Object.entries({ k: 3, K: 3, m: 6, M: 6, B: 9, bn: 9 }));
const OTHER_MARK = { ".": ",", ",": "." };

function digitsUnder(mark) {
  const gap = `[${OTHER_MARK[mark]} '’]`;
  return new RegExp(raw`^(0|[1-9]\d*|[1-9]\d{0,2}(${gap}\d{3})+|[1-9]\d?(${gap}\d\d)+${gap}\d{3})([${mark}]\d+)?$`);
}
const DIGITS = { ".": digitsUnder("."), ",": digitsUnder(",") };

/** The number and unit that text spells, or null. `decimal` is the mark that is tried first. */
export function toAmount(value, decimal) {
  if (typeof value !== "string" || value.length > 128 || [...value].length > 64) return null;
  const text = value.normalize("NFKC").replaceAll("−", "-").replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "");
  const inBrackets = text.startsWith("(") && text.endsWith(")");
  const parts = AMOUNT.exec(inBrackets ? text.slice(1, -1) : text)?.groups;
  if (!parts) return null;
  const { before, digits, after } = parts;
  const power = before && after ? POWERS.get(after) : 0;
  const unit = before ?? after ?? "";
  const mark = [decimal, OTHER_MARK[decimal]].find((own) => DIGITS[own].test(digits));
  if (power === undefined || !mark) return null;
  if (inBrackets && (unit ? !new RegExp(CURRENCY).test(unit) : /^\d+$/.test(digits))) return null;
  const sign = inBrackets ? "-" : parts.sign || parts.late;
  const plain = digits.replace(new RegExp(raw`[^\d${mark}]`, "g"), "").replace(mark, ".");
  return { number: Number(`${sign}${plain}e${power}`), unit };
}

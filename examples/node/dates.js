// The date rules of docs/manifest-inputs.md.

const MONTHS = new Map([["sept", 9]]);
"january february march april may june july august september october november december"
  .split(" ")
  .forEach((name, index) => {
    const number = String(index + 1);
    for (const spelling of [name, name.slice(0, 3), number, number.padStart(2, "0")]) {
      MONTHS.set(spelling, index + 1);
    }
  });
const ZONE_HOURS = {
  z: 0, ut: 0, utc: 0, gmt: 0, edt: -4, est: -5, cdt: -5, cst: -6, mdt: -6, mst: -7, pdt: -7, pst: -8,
};
const MORE_ZONE_HOURS = {
  ...ZONE_HOURS, wet: 0, west: 1, bst: 1, cet: 1, cest: 2, eet: 2, eest: 3, msk: 3, hkt: 8, sgt: 8, jst: 9, kst: 9,
  aest: 10, aedt: 11, nzst: 12, nzdt: 13, akdt: -8, akst: -9, hst: -10,
};

const { raw } = String;
const WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? +)?";
const CLOCK =
  raw`(?:(?:t|,? +)(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))? ?(?<half>[ap]m)?` +
  raw` *(?<zone>[a-z]{1,3})?(?:(?<sign>[+-])(?<hours>\d\d)(?::?(?<minutes>\d\d))?)?(?: +\([a-z ]+\))?)?`;
const SPELLINGS = [
  raw`(?<year>\d{4})(?<gap>[-/.])(?<month>\d\d?)\k<gap>(?<day>\d\d?)`,
  raw`${WEEKDAY}(?<day>\d\d?)(?:st|nd|rd|th|\.)?[ -]+(?<month>[a-z]{3,9})\.?,?[ -]+(?<year>\d{4}|\d\d)`,
  raw`${WEEKDAY}(?<month>[a-z]{3,9})\.? +(?<day>\d\d?)(?:st|nd|rd|th)?,? +(?<year>\d{4})`,
  raw`(?<first>\d\d?)(?<gap>[-/.])(?<next>\d\d?)\k<gap>(?<year>\d{4}|(?<=/)\d\d)`,
].map((day) => new RegExp(`^${day}${CLOCK}$`));

/** `seconds` since 1970 in UTC and how far its clock is `ahead`, or null. `formats` are compiled expressions. */
export function toMoment(value, order, formats) {
  if (value instanceof Date) return { seconds: value.getTime() / 1000, ahead: 0 };
  if (typeof value !== "string" || value.length > 80) return null;
  const text = value
    .replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "")
    .toLowerCase()
    .replace(/^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)/, "$1-$2-$3t$4:$5:$6");
  for (const [spellings, zones] of [[SPELLINGS, ZONE_HOURS], [formats, MORE_ZONE_HOURS]]) {
    for (const spelling of spellings) {
      const groups = spelling.exec(text)?.groups;
      if (!groups) continue;
      const parts = Object.fromEntries(Object.entries(groups).filter(([, part]) => part));
      const ahead = aheadOfUtc(parts, zones);
      const seconds = parts.milliseconds
        ? parts.milliseconds / 1000
        : midnight(parts, order) + sinceMidnight(parts) - ahead;
      if (!Number.isNaN(seconds + ahead)) return { seconds, ahead };
    }
  }
  return null;
}

function midnight({ year: written = "2000", month: name = "1", day = 1, first, next }, order) {
  let month = MONTHS.get(name);
  let year = Number(written);
  if (first) {
    if (!order && +first !== +next && Math.max(first, next) <= 12) return NaN;
    [day, month] = (order ? order === "dmy" : first > 12) ? [+first, +next] : [+next, +first];
  }
  if (written.length === 2) year += year < 50 ? 2000 : 1900;
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return year > 0 && date.getUTCMonth() === month - 1 ? date.getTime() / 1000 : NaN;
}

function sinceMidnight({ hour = 0, minute = 0, second = "0", half }) {
  second = Number(second.replace(",", "."));
  if (hour > (half ? 12 : 23) || minute > 59 || second >= 61) return NaN;
  if (half) hour = (hour % 12) + (half === "pm" ? 12 : 0);
  return 3600 * hour + 60 * minute + second;
}

function aheadOfUtc({ zone = "z", sign, hours = 0, minutes = 0 }, zones) {
  return 3600 * zones[zone] + (sign === "-" ? -1 : 1) * (3600 * hours + 60 * minutes);
}

// The date rules of docs/manifest.md.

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

/** Seconds since 1970 in UTC, or null. `order` is "dmy", "mdy" or undefined. */
export function toTime(value, order) {
  if (value instanceof Date) return value.getTime() / 1000;
  if (typeof value !== "string" || value.length > 80) return null;
  const text = value
    .replace(/^[ \t\r\n]+|[ \t\r\n]+$/g, "")
    .toLowerCase()
    .replace(/^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)/, "$1-$2-$3t$4:$5:$6");
  const parts = SPELLINGS.map((spelling) => spelling.exec(text)).find(Boolean)?.groups;
  const seconds = parts ? midnight(parts, order) + sinceMidnight(parts) : NaN;
  return Number.isNaN(seconds) ? null : seconds;
}

function midnight(parts, order) {
  let [day, month, year] = [+parts.day, MONTHS.get(parts.month), +parts.year];
  if (parts.first) {
    const [first, next] = [+parts.first, +parts.next];
    if (!order && first !== next && Math.max(first, next) <= 12) return NaN;
    [day, month] = (order ? order === "dmy" : first > 12) ? [first, next] : [next, first];
  }
  if (parts.year.length === 2) year += year < 50 ? 2000 : 1900;
  const date = new Date(0);
  date.setUTCFullYear(year, month - 1, day);
  return year > 0 && date.getUTCMonth() === month - 1 ? date.getTime() / 1000 : NaN;
}

function sinceMidnight({ hour = 0, minute = 0, second = "0", half, zone = "z", sign, hours = 0, minutes = 0 }) {
  second = Number(second.replace(",", "."));
  if (hour > (half ? 12 : 23) || minute > 59 || second >= 61) return NaN;
  if (half) hour = (hour % 12) + (half === "pm" ? 12 : 0);
  const ahead = 3600 * ZONE_HOURS[zone] + (sign === "-" ? -1 : 1) * (3600 * hours + 60 * minutes);
  return 3600 * hour + 60 * minute + second - ahead;
}

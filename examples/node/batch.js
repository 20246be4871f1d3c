// From documents to the graph's inputs, as docs/manifest.md specifies. Equal values are not shared.

import { converter } from "./inputs.js";
import { fillRelations } from "./relations.js";
import { isObject, reshaped, TEXT_KEY } from "./reshape.js";

const READING_PARTS = ["slots", "vectors", "fields", "unused", "items", "values"];
const END_OF_TEXT = Buffer.of(0);

const isAbsent = (value) => value == null || (Array.isArray(value) && value.length === 0);
const isHollow = (value) =>
  Array.isArray(value) ? value.length === 0 : isObject(value) && Object.values(value).every(isAbsent);
const isMatch = (patterns) => patterns.some((pattern) => pattern.length === 0);
const dropsText = (patterns) => patterns.some((pattern) => pattern.length === 1 && pattern[0].key === TEXT_KEY);

/** A function from documents to `{name: {type, data, dims}}`. */
export function batcher(layout) {
  const converters = layout.groups.map((members) => members.map((inputs) => inputs.map(converter)));
  return (documents) => {
    const batch = new Batch(layout, converters);
    for (const document of documents) {
      const shown = withoutHidden(reshaped(layout, layout.nodes[0], document), layout.hidden ?? []);
      batch.fill(layout.nodes[0], shown, batch.addRow(0), layout.ignored);
    }
    fillRelations(batch);
    return batch.tensors();
  };
}

class Batch {
  constructor(layout, converters) {
    this.layout = layout;
    this.converters = converters;
    this.rows = layout.levels.map(() => []);
    this.values = layout.groups.map(() => []);
  }

  /** The walk is depth first, so the items of one bag are consecutive rows. */
  addRow(level, parent) {
    const row = { cells: this.layout.levels[level].groups.map(() => 0), bagSizes: {}, parent };
    this.rows[level].push(row);
    if (parent) parent.bagSizes[level] = (parent.bagSizes[level] ?? 0) + 1;
    return row;
  }

  fill(node, value, row, ignored) {
    if (isAbsent(value) || !READING_PARTS.some((part) => part in node)) return;
    const isList = Array.isArray(value);
    if (isList && node.vectors) {
      this.setCells(node.vectors, value.map((item) => (isObject(item) ? item[TEXT_KEY] : item)), row);
    }
    if (node.items) {
      const item = this.layout.nodes[node.items];
      (isList ? value : [value]).forEach((each, position) => {
        const own = this.addRow(item.level, row);
        if (item.position) this.setCells([item.position], position, own);
        this.fill(item, each, own, ignored);
      });
    } else if (isList) {
      if (!node.vectors && value.length === 1) this.fill(node, value[0], row, ignored);
    } else if (isObject(value)) {
      for (const [key, child] of Object.entries(value)) this.fillField(node, key, child, row, ignored);
    } else if (!dropsText(ignored)) {
      this.setCells(node.slots, value, row);
    }
  }

  fillField(node, key, value, row, ignored) {
    if (key === TEXT_KEY) return dropsText(ignored) || this.fill(node, value, row, ignored);
    const left = advance(ignored, key);
    if (isAbsent(value) || isMatch(left)) return;
    const { nodes } = this.layout;
    if (Object.hasOwn(node.fields ?? {}, key)) {
      this.fill(nodes[node.fields[key]], value, row, left);
    } else if (node.values && !node.unused?.includes(key)) {
      const entry = this.addRow(nodes[node.values].level, row);
      this.setCells(nodes[node.keys].slots, key, entry);
      this.fill(nodes[node.values], value, entry, left);
    }
  }

  setCells(slots, value, row) {
    for (const { column, group, member } of slots ?? []) {
      const parts = this.converters[group][member].map((convert) => convert(value));
      if (parts.some((part) => part !== null)) row.cells[column] = this.values[group].push({ member, parts });
    }
  }

  tensors() {
    const tensors = {};
    this.layout.levels.forEach(({ parent, groups }, level) => {
      const rows = this.rows[level];
      tensors[`level${level}.cells`] = int64(rows.flatMap((row) => row.cells), [rows.length, groups.length]);
      if (level === 0) return;
      tensors[`level${level}.items`] = int64([...rows.keys()]);
      tensors[`level${level}.offsets`] = offsets(this.rows[parent].map((row) => row.bagSizes[level] ?? 0));
    });
    this.layout.groups.forEach(([inputs], group) => {
      const values = this.values[group];
      tensors[`group${group}.members`] = int64(values.map((value) => value.member));
      inputs.forEach((input, position) => {
        const parts = values.map((value) => value.parts[position]);
        Object.assign(tensors, packed(`group${group}.input${position}`, input, parts));
      });
    });
    return tensors;
  }
}

/** `value` without its hidden keys, and without the parts that held nothing else. */
function withoutHidden(value, hidden) {
  if (hidden.length === 0) return value;
  if (Array.isArray(value)) {
    return value.map((item) => withoutHidden(item, hidden)).filter((item) => !isHollow(item));
  }
  if (!isObject(value)) return value;
  const entries = Object.entries(value).flatMap(([key, child]) => {
    const left = key === TEXT_KEY ? hidden : advance(hidden, key);
    if (isMatch(left) || (key === TEXT_KEY && child === "")) return [];
    const shown = withoutHidden(child, left);
    return left.length > 0 && isHollow(shown) ? [] : [[key, shown]];
  });
  return Object.fromEntries(entries);
}

/** What is left of each ignored pattern below `key`. An empty remainder is a match. */
function advance(patterns, key) {
  return patterns.flatMap((pattern) => {
    const descends = pattern[0]?.wild === "..";
    const [step, ...rest] = descends ? pattern.slice(1) : pattern;
    return [...(descends ? [pattern] : []), ...(step?.key === key || step?.wild === ".*" ? [rest] : [])];
  });
}

function packed(name, { tensor, settings: { size } }, parts) {
  if (tensor === "category") return { [name]: int64(parts.map((id) => id ?? 0)) };
  if (tensor === "number") return { [name]: float64(parts.map((number) => number ?? NaN)) };
  if (tensor === "vector") {
    return { [name]: float64(parts.flatMap((list) => list ?? Array(size).fill(NaN)), [parts.length, size]) };
  }
  const data = Buffer.concat(parts.flatMap((bytes) => (bytes ? [bytes, END_OF_TEXT] : [END_OF_TEXT])));
  return {
    [name]: { type: "uint8", data: new Uint8Array(data), dims: [data.length] },
    [`${name}.offsets`]: offsets(parts.map((bytes) => (bytes?.length ?? 0) + 1)),
  };
}

function offsets(lengths) {
  let end = 0;
  return int64([0, ...lengths.map((length) => (end += length))]);
}

const int64 = (list, dims = [list.length]) => ({ type: "int64", data: BigInt64Array.from(list, BigInt), dims });
const float64 = (list, dims = [list.length]) => ({ type: "float64", data: Float64Array.from(list), dims });

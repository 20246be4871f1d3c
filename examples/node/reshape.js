// Brings a document into the shape of a layout, as "Reshaping a document" in docs/manifest.md specifies.

import { parse } from "./json.js";

export const TEXT_KEY = "#text";
const JSON_START = /^[ \t\r\n]*[{[]/;

export const isObject = (value) =>
  typeof value === "object" &&
  value !== null &&
  !(Array.isArray(value) || value instanceof Uint8Array || value instanceof Date);
const at = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);
const lone = (value) => (Array.isArray(value) && value.length === 1 ? value[0] : value);
const textOf = (value) => (isObject(value) ? at(value, TEXT_KEY) : value);
const without = (object, keys) => Object.fromEntries(Object.entries(object).filter(([key]) => !keys.includes(key)));
const knownKeys = (node) => [...Object.keys(node.fields ?? {}), ...(node.unused ?? [])];
const knows = (node, key) => Object.hasOwn(node.fields ?? {}, key) || node.unused?.includes(key);

export function reshaped(layout, node, given) {
  const { json, guarded, pairs } = node.reshape ?? {};
  let value = json ? withJsonOpened(given, guarded) : given;
  if (pairs && (Array.isArray(value) ? value.length > 0 : isPair(value, pairs))) {
    value = byName([value].flat(), pairs);
  }
  if (value == null) return value;
  if (node.items) {
    const item = layout.nodes[node.items];
    return lifted(layout, item, [value].flat()).map((each) => reshaped(layout, item, each));
  }
  if (Array.isArray(value)) return value.length === 1 && !node.vectors ? [reshaped(layout, node, value[0])] : value;
  if (!isObject(value)) return value;
  const entries = Object.entries(node.values ? value : respelled(layout, node, value)).map(([key, child]) => {
    const below = key === TEXT_KEY ? node : layout.nodes[at(node.fields, key) ?? node.values];
    return [key, below ? reshaped(layout, below, child) : child];
  });
  return Object.fromEntries(entries);
}

function withJsonOpened(value, guarded) {
  const element = lone(value);
  const text = textOf(element);
  if (typeof text !== "string" || !JSON_START.test(text)) return value;
  let opened = null;
  try {
    opened = parse(text);
  } catch {
    if (!guarded) return value;
  }
  if (!isObject(element) || Object.keys(element).length === 1) return opened;
  const others = without(element, [TEXT_KEY]);
  return Array.isArray(opened) ? [...opened, others] : { ...others, ...opened };
}

const nameKey = (item, { names }) =>
  isObject(item) ? names.find((key) => typeof textOf(lone(at(item, key))) === "string") : undefined;
const valueKey = (item, { values }) => values.find((key) => at(item, key) != null);
const isPair = (item, pairs) => nameKey(item, pairs) !== undefined && valueKey(item, pairs) !== undefined;

function byName(items, pairs) {
  const named = new Map();
  for (const [name, value] of items.map((item) => entryOf(item, pairs))) {
    if (!named.has(name)) named.set(name, []);
    named.get(name).push(value);
  }
  return Object.fromEntries([...named].map(([name, values]) => [name, lone(values)]));
}

function entryOf(item, pairs) {
  const name = nameKey(item, pairs);
  if (name === undefined) return ["", item];
  const key = valueKey(item, pairs);
  const value = key === undefined ? "" : item[key];
  const others = Object.entries(without(item, [name, key])).filter(([, each]) => each != null);
  return [textOf(lone(item[name])), others.length ? Object.fromEntries([...others, [TEXT_KEY, value]]) : value];
}

function respelled(layout, node, object) {
  const fields = new Map();
  const nested = new Map();
  const entries = Object.entries(object);
  for (const [key, child] of entries) {
    if (child == null) continue;
    const [start] = key.split(".", 1);
    const alias = at(node.aliases, key);
    if (knows(node, key)) {
      fields.set(key, child);
    } else if (alias !== undefined) {
      if (!fields.has(alias)) fields.set(alias, child);
    } else if (layout.dotted && isObject(child) && knownKeys(node).some((own) => own.startsWith(`${key}.`))) {
      for (const [own, each] of Object.entries(child)) {
        if (at(object, `${key}.${own}`) == null) entries.push([`${key}.${own}`, each]);
      }
    } else if (layout.dotted && start !== key && knows(node, start)) {
      if (!nested.has(start)) nested.set(start, []);
      nested.get(start).push([key.slice(start.length + 1), child]);
    } else {
      fields.set(key, child);
    }
  }
  for (const [key, parts] of nested) {
    const own = fields.get(key);
    if (own === undefined || isObject(own)) fields.set(key, { ...Object.fromEntries(parts), ...own });
  }
  return Object.fromEntries(fields);
}

/** The items, and after them all generations below them for which the layout has no level. */
function lifted(layout, node, given) {
  const links = node.reshape?.lifted;
  if (!links) return given;
  const items = [...given];
  for (let index = 0; index < items.length; index++) {
    if (!isObject(items[index])) continue;
    const fields = respelled(layout, node, items[index]);
    items[index] = without(fields, links);
    for (const key of links) for (const below of [at(fields, key) ?? []].flat()) items.push(below);
  }
  return items;
}

// Numbers that come from two places in a document, as docs/manifest-relations.md specifies.

/** Sets the cells of every relation of the layout, in a batch whose rows know their `parent`. */
export function fillRelations({ layout, rows, values }) {
  const read = ([level, column], row) => values[layout.levels[level].groups[column]][row.cells[column] - 1]?.parts[0];
  const chain = (level) => (level === 0 ? [0] : [level, ...chain(layout.levels[level].parent)]);
  const above = (row, level, wanted) =>
    level === wanted ? row : above(row.parent, layout.levels[level].parent, wanted);

  /** The values at a place, by the row of the `common` level that holds them. */
  function gathered(place, common) {
    const byOwner = new Map();
    for (const row of rows[place[0]]) {
      const value = read(place, row);
      const owner = above(row, place[0], common);
      if (!byOwner.has(owner)) byOwner.set(owner, []);
      if (value != null) byOwner.get(owner).push(value);
    }
    return byOwner;
  }

  function summarised(place, common, summarise) {
    return new Map([...gathered(place, common)].map(([owner, own]) => [owner, summarise(own)]));
  }

  // Each gives a function from a row and its own value to a number.
  const KINDS = {
    since: ([level], other) => (row, time) => time - (read(other, above(row, level, other[0])) ?? NaN),
    before_latest(own) {
      const latest = summarised(own, chain(own[0])[1], (times) => times.reduce((a, b) => Math.max(a, b), -Infinity));
      return (row, time) => latest.get(row.parent) - time;
    },
    equals([level], other) {
      const common = chain(level).find((each) => chain(other[0]).includes(each));
      const texts = summarised(other, common, (all) => new Set(all.map((bytes) => bytes.toString("latin1"))));
      return (row, bytes) => Number(texts.get(above(row, level, common))?.has(bytes.toString("latin1")) ?? false);
    },
  };

  for (const { kind, own, other, column, group, member } of layout.nodes.flatMap((node) => node.relations ?? [])) {
    const relate = KINDS[kind](own, other);
    for (const row of rows[own[0]]) {
      const value = read(own, row);
      const number = value == null ? NaN : relate(row, value);
      if (!Number.isNaN(number)) row.cells[column] = values[group].push({ member, parts: [number] });
    }
  }
}

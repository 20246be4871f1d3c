"""The places where a network runs a node: each list level, and each path that has a layer of its own."""

from collections.abc import Container
from dataclasses import dataclass, field
from functools import cached_property

from hmilkit.batch.layout import Node, Slot
from hmilkit.leaves.extractor import Extractor
from hmilkit.leaves.weight import WeightLeaf
from hmilkit.tree.paths import Path


@dataclass(eq=False)
class Site:
    """The leaves, bags and inner sites that one node combines, through any nested objects."""

    path: Path
    """The path whose weights it uses. All depths of a recursive shape have the same."""
    level: int
    slots: list[Slot] = field(default_factory=list)
    leaf_paths: int = 0
    bags: dict[Path, "Site"] = field(default_factory=dict)
    """The site of the items of each bag."""
    inner: list["Site"] = field(default_factory=list)
    recurs: bool = False
    """Whether a site with the same weights has bags, which the deepest generation has not."""
    weight: Slot | None = None
    """The slot that weighs this level's rows in their bags."""

    @cached_property
    def columns(self) -> dict[int, list[int]]:
        """The site's columns of the level's cells, by group."""
        by_group: dict[int, list[int]] = {}
        for slot in self.slots:
            by_group.setdefault(slot.encoding.group, []).append(slot.column)
        return by_group

    @cached_property
    def flagged(self) -> list[int]:
        """The columns that get a learned vector when missing. A lone value's is the node's bias."""
        alone = self.leaf_paths == 1 and not (self.bags or self.inner or self.recurs)
        return [] if alone and self.level else [slot.column for slot in self.slots]


def sites_of(extractor: Extractor, own_layer: Container[Path]) -> list[Site]:
    """All sites, each after those that it combines, so that the root comes last."""
    sites: list[Site] = []

    def original(node: Node) -> Path:
        return extractor.choices[node.path].shares or node.path

    def open_site(tops: list[Node], level_site: Site | None = None) -> Site:
        site = Site(original(tops[-1]), tops[-1].level)
        for top in tops:
            gather(top, site, level_site or site)
        sites.append(site)
        return site

    def gather(node: Node, site: Site, level_site: Site) -> None:
        is_link = node.items is not None and original(node.items)[:-1] != original(node)
        if original(node) in own_layer and original(node) != site.path and not is_link:
            site.inner.append(open_site([node], level_site))
            return
        for slot in node.all_slots:
            if isinstance(extractor.groups[slot.encoding.group][0], WeightLeaf):
                level_site.weight = slot
            else:
                site.slots.append(slot)
        site.leaf_paths += bool(node.slots or node.vectors) + bool(node.position) + len(node.relations)
        for child in node.fields.values():
            gather(child, site, level_site)
        if tops := [top for top in (node.items, node.keys, node.values) if top]:
            site.bags[original(node)] = open_site(tops)

    open_site([extractor.layout.nodes[0]])
    with_bags = {site.path for site in sites if site.bags}
    for site in sites:
        site.recurs = site.path in with_bags
    return sites

"""The right answers, from the generator's own sums, and the checks of a server's answers against them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

# A code frame without a function, which each server names in its own way.
UNNAMED = ""


class Failure(Exception):
    """The run cannot count: a wrong answer, a refused upload, a server that died."""


def check_equal(what: str, answered: object, expected: object) -> None:
    if answered != expected:
        raise Failure(f"wrong answer: {what} is {answered}, and should be {expected}")


@dataclass
class Node:
    total: int = 0
    children: dict[str, "Node"] = field(default_factory=dict)


class Expected:
    """CPU time by stack. Stacks are function names, outermost first."""

    def __init__(self, what: str, stacks: Counter[tuple[str, ...]]) -> None:
        self.what = what
        self.stacks = +stacks
        self.total = self.stacks.total()

    @cached_property
    def tree(self) -> list[Node]:
        """Every node, the root first."""
        nodes = [Node(self.total)]
        for stack, value in self.stacks.items():
            node = nodes[0]
            for name in stack:
                if name not in node.children:
                    node.children[name] = Node()
                    nodes.append(node.children[name])
                node = node.children[name]
                node.total += value
        return nodes

    def check_top(self, reply: dict[str, Any], limit: int) -> None:
        check_equal(f"the total of {self.what}", reply["total"], self.total)
        selfs: Counter[str] = Counter()
        totals: Counter[str] = Counter()
        for stack, value in self.stacks.items():
            for name in stack[-1:]:
                selfs[name] += value
            for name in set(stack):
                totals[name] += value
        has_unnamed = bool(totals.pop(UNNAMED, 0))
        listed = [entry for entry in reply["functions"] if entry["name"] in totals or not has_unnamed]
        for entry in listed:
            name = entry["name"]
            check_equal(f"(self, total) of {name} in {self.what}", (entry["self"], entry["total"]),
                        (selfs[name], totals[name]))
        room = limit - (len(reply["functions"]) - len(listed))
        check_equal(f"the order of the top of {self.what}", [entry["self"] for entry in listed],
                    sorted((selfs[name] for name in totals), reverse=True)[:room])

    def check_flame(self, reply: dict[str, Any], max_nodes: int) -> None:
        """Each node must hold the sum of its path, and none may be left out for a smaller one."""
        check_equal(f"the flame graph's total for {self.what}", reply["total"], self.total)
        path: list[Node | None] = []
        shown = []
        for entry in reply["nodes"]:
            del path[entry["depth"]:]
            parent = path[-1] if path else Node(children={entry["name"]: self.tree[0]})
            node = parent.children.get(entry["name"]) if parent else None
            path.append(node)
            if node or (parent and UNNAMED not in parent.children):
                check_equal(f"the flame graph's {entry['name']} at depth {entry['depth']} for {self.what}",
                            entry["total"], node.total if node else 0)
                shown.append(entry["total"])
        if not any(UNNAMED in node.children for node in self.tree):
            largest = sorted((node.total for node in self.tree), reverse=True)[:max_nodes]
            check_equal(f"the number of flame graph nodes for {self.what}", len(shown), len(largest))
            check_equal(f"the sum of the flame graph's nodes for {self.what}", sum(shown), sum(largest))

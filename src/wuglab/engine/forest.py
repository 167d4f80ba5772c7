"""Prefix trees: token sequences with their shared beginnings merged, in depth-first order."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Chain(NamedTuple):
    """Tokens to compute, below the node `anchor`. Only chains of one branch and context share nodes."""

    ids: tuple[int, ...]
    context: Any = None
    branch: tuple[int, ...] = ()
    anchor: int = -1


@dataclass
class Forest:
    """A node's parent comes before it, and its descendants directly after it."""

    token: list[int] = field(default_factory=list)
    parent: list[int] = field(default_factory=list)
    depth: list[int] = field(default_factory=list)
    context: list[Any] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.token)

    def copy(self) -> "Forest":
        return Forest(self.token[:], self.parent[:], self.depth[:], self.context[:])

    def ancestors(self, node: int) -> list[int]:
        """From the node's parent up to its root."""
        found = []
        while (node := self.parent[node]) >= 0:
            found.append(node)
        return found

    def grow(self, chains: Sequence[Chain], merge: bool) -> list[list[int]]:
        """Add the chains, and return the nodes of each. Without `merge`, only equal chains share nodes."""

        def order(index: int) -> tuple[Any, ...]:
            ids, context, branch, anchor = chains[index]
            return (
                branch[:1],
                0 if merge else len(ids),
                branch,
                context is not None,
                context or (),
                anchor,
                ids,
            )

        paths: list[list[int]] = [[]] * len(chains)
        previous: Chain | None = None
        path: list[int] = []
        for index in sorted(range(len(chains)), key=order):
            chain = chains[index]
            shared = 0
            if previous and previous[1:] == chain[1:] and (merge or previous.ids == chain.ids):
                for mine, theirs in zip(chain.ids, previous.ids):
                    if mine != theirs:
                        break
                    shared += 1
            new = range(len(self), len(self) + len(chain.ids) - shared)
            if new:
                parent = path[shared - 1] if shared else chain.anchor
                depth = self.depth[parent] + 1 if parent >= 0 else 0
                self.token += chain.ids[shared:]
                self.parent += [parent, *new[:-1]]
                self.depth += range(depth, depth + len(new))
                self.context += [chain.context] * len(new)
            paths[index] = path = [*path[:shared], *new]
            previous = chain
        return paths

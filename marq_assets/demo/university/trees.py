"""PeopleSoft's trees, of which each database has its own, and the colleges that the departments lie under."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import polars as pl

from marq_assets.demo.university.catalogue import SourceTable
from marq_assets.demo.university.database import Rows, SourceFile
from marq_assets.demo.university.hcm.entities import SHARED, Entity
from marq_assets.demo.university.people import ALWAYS, codes
from marq_assets.demo.university.world import DAY, ROTA, World

_VERSION = "setid C5 setcntrlvalue C20 tree_name C18 effdt D"
TREE = SourceTable(
    "pstreedefn", _VERSION, "eff_status C1 descr C30 tree_strct_id C18 use_levels C1 valid_tree C1 duplicate_leaf C1"
)
NODE = SourceTable(
    "pstreenode",
    f"{_VERSION} tree_node_num I tree_node C20 tree_branch C20",
    "tree_node_num_end I tree_level_num I parent_node_num I parent_node_name C20",
)
LEAF = SourceTable(
    "pstreeleaf", f"{_VERSION} tree_node_num I range_from C30 range_to C30 tree_branch C20", "dynamic_range C1"
)
TABLES = (TREE, NODE, LEAF)

COLLEGES = codes(
    """ADMIN Administration, ARTS College of Arts and Letters, BUS School of Business, ENGR College of Engineering,
    LAW School of Law, SCI College of Science, ACUTE Acute Care, DIAG Diagnostics and Pharmacy"""
)
_COLLEGE_OF = {
    **dict.fromkeys(("Biology", "Chemistry", "Mathematics", "Psychology"), "SCI"),
    **dict.fromkeys(("English", "History"), "ARTS"),
    **dict.fromkeys(("Computer Science", "Engineering"), "ENGR"),
    **dict.fromkeys(("Emergency", "Surgery", "Pediatrics", "Cardiology"), "ACUTE"),
    **dict.fromkeys(("Radiology", "Pharmacy"), "DIAG"),
    "Business School": "BUS",
    "Law School": "LAW",
}
_HIGHEST_NUMBER = 2_000_000_000


@dataclass(frozen=True)
class TreeNode:
    """A node, with the nodes and the ranges of values that hang on it."""

    name: str
    children: Sequence["TreeNode"] = ()
    ranges: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class TreeVersion:
    """A whole tree as of one date."""

    tree_name: str
    effdt: date
    root: TreeNode
    others: Mapping[str, str] = field(default_factory=dict)  # the columns of PSTREEDEFN that are not as usual

    @property
    def columns(self) -> dict[str, Any]:
        usual = {"setid": SHARED, "setcntrlvalue": " ", "tree_branch": " ", "eff_status": "A", "valid_tree": "Y"}
        return {**usual, "tree_name": self.tree_name, "effdt": self.effdt, **self.others}


def colleges(entity: Entity, world: World) -> dict[date, dict[str, list[str]]]:
    """Each version's departments by college: as they once were, as they are, and as they will be.

    People keep moving the library within the present version, which rewrites history.
    """
    library = {"Library": "ARTS"} if world.day.toordinal() // ROTA % 2 else {}
    moves = {
        ALWAYS: {"Computer Science": "SCI"},
        _reorganised(world): library,
        world.founded + 200 * DAY: {"Psychology": "ARTS"},
    }
    departments = entity.departments.filter(setid_dept=SHARED).select("department_name", "deptid").rows()
    versions: dict[date, dict[str, list[str]]] = {effdt: {} for effdt in moves}
    for effdt, moved in moves.items():
        for name, deptid in departments:
            versions[effdt].setdefault((_COLLEGE_OF | moved).get(name, "ADMIN"), []).append(deptid)
    return versions


def security_trees(entity: Entity, world: World) -> list[TreeVersion]:
    """HCM's, whose nodes are departments."""
    return [
        TreeVersion(
            "DEPT_SECURITY",
            effdt,
            TreeNode("ALL", [TreeNode(college, list(map(TreeNode, deptids))) for college, deptids in placed.items()]),
        )
        for effdt, placed in colleges(entity, world).items()
    ]


def tree_rows(versions: Sequence[TreeVersion]) -> Rows:
    nodes = [
        version.columns | row for version in versions for row in _numbered(version.root, 1, _HIGHEST_NUMBER, 1, {})
    ]
    leaves = [node | {"range_from": first, "range_to": last} for node in nodes for first, last in node["ranges"]]
    return {
        table: pl.DataFrame(rows, schema=table.no_rows().schema)
        for table, rows in ((TREE, [version.columns for version in versions]), (NODE, nodes), (LEAF, leaves))
    }


def play(database: SourceFile, versions: Sequence[TreeVersion]) -> None:
    """On its turn, the present version is edited in place."""
    if not database.world.count("trees", 0, turn=0):
        return
    present = tree_rows([version for version in versions if version.effdt == _reorganised(database.world)])
    for table in (NODE, LEAF):
        held, wanted = database.matching(table, present[TREE].select(TREE.key)), present[table]
        same = [*table.key, "tree_node_num_end"] if table is NODE else table.key
        moved = database.delete(table, held.join(wanted, on=same, how="anti"))
        database.insert(table, wanted)
        database.tell(table, "tree rows renumbered by a move", moved)


def _reorganised(world: World) -> date:
    return date(world.history_start.year + 5, 7, 1)


def _numbered(node: TreeNode, first: int, last: int, level: int, parent: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """The children share out their parent's numbers, so a move renumbers its neighbours too."""
    numbers = {"tree_node_num": first, "tree_node_num_end": last, "tree_level_num": level}
    yield {**parent, **numbers, "tree_node": node.name, "ranges": node.ranges}
    width = (last - first) // max(1, len(node.children))
    for place, child in enumerate(node.children):
        start = first + 1 + place * width
        above = {"parent_node_num": first, "parent_node_name": node.name}
        yield from _numbered(child, start, start + width - 1, level + 1, above)

"""Random SELECTs with random slices and years, held to plain DuckDB over nights of changes.

A case is one model's table, compared after one night. MARQ_CASES and MARQ_SEED choose a longer or another run.
"""

import os
import random
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from itertools import count

import duckdb
import pytest

from marq_assets.analysis.lineage import Lineage
from marq_assets.analysis.slicing import LEAF, tied_leaves
from marq_assets.analysis.splicing import spliced
from marq_assets.audit.verify import verify
from marq_assets.databases import warehouse_database
from marq_assets.engine import RunOptions
from marq_assets.engine.engine import update_model
from marq_assets.modeling.inputs import Inputs
from marq_assets.project.errors import ProjectError
from marq_assets.project.queries import parse_query, table_references, text_of
from marq_assets.project.years import ALL_YEARS, Years
from marq_assets.state.tables import write_state
from marq_assets_tests.engine.random_selects import COLUMNS, VALUES, Selects
from marq_assets_tests.harness import FIRST_NIGHT, Site
from marq_assets_tests.postgres_server import emptied

MODELS, NIGHTS, MOST_ROWS = 40, 6, 300
TABLES = ["a", "b", "c"]


class Trial:
    """One project of random models. `tally` counts its cases by how each was loaded."""

    def __init__(self, site, seed, plain):
        self.site, self.dice, self.plain = site, random.Random(seed), plain
        self.queries, self.faults, self.tally, self.dropped = {}, [], Counter(), set()
        plain.execute("create schema s; create schema m")
        for table in TABLES:
            self._at_source(f"create table {table} (id int, k int, j int, v int)")
            site.stage(f"stage.{table}", f"select id, k, j, v from {table}", max_deletes=1)
            self._define(f"s.{table}", f"select k, j, v from stage.{table}", kind="view")
        self._change(TABLES, 30)
        self._add_models()

    def _at_source(self, statements):
        self.site.source(statements)
        self.plain.execute(f"create schema if not exists stage; use stage; {statements}; use main")

    def _define(self, name, query, **header):
        self.plain.execute(f"create view {name} as {query}")
        self.site.model(name, query, **header)

    def _change(self, tables, changes):
        statements = []
        for _ in range(changes):
            table, id_ = self.dice.choice(tables), self.dice.randrange(12)
            k, j, v = (self.dice.choice(["null", *VALUES, *VALUES]) for _ in "kjv")
            gone = f"delete from {table} where id = {id_} and id > 0"
            edited = f"update {table} set {self.dice.choice('kjv')} = {v} where id = {id_}"
            new = f"delete from {table} where id = {id_}; insert into {table} values ({id_}, {k}, {j}, {v})"
            statements.append(self.dice.choice([new, new, new, edited, gone]))
        kept = (f"insert into {t} select 0, 2020, 2020, 2020 where not exists (from {t} where id = 0)" for t in tables)
        self._at_source("; ".join([*statements, *kept]))

    def _add_models(self):
        dice, dialect = self.dice, warehouse_database(self.site.project).dialect
        selects = Selects(dice, [f"s.{table}" for table in TABLES], portable=bool(dialect.writer))
        while len(self.queries) < MODELS:
            name, query = f"m.q{len(self.queries)}", selects.query(dice.choice([1, 1, 1, 2, 2, 3]))
            header = {
                "slice": dice.choice([["k"], ["k"], ["k"], ["j"], ["k", "j"]]),
                "year": dice.choice([None, *"kj"]),
            }
            shape = dice.choice(["view", *["bag"] * 5, *["keyed"] * 3])
            if shape == "keyed":
                query, header["key"] = f"select k, j, sum(v) as v from ({query}) q group by k, j", ["k", "j"]
            elif not query.startswith("select x"):  # marq must know the columns' names
                query = f"select k, j, v from ({query}) q"
            try:
                dialect.refuse_unsupported(parse_query(query, name), name)
                if self.plain.execute(f"select count(*) from ({query})").fetchone()[0] > MOST_ROWS:
                    continue
            except (duckdb.BinderException, duckdb.NotImplementedException, ProjectError):
                continue
            self._define(name, query, **{"kind": "view"} if shape == "view" else header | {"keyless": shape == "bag"})
            self.queries[name] = f"{shape} {header}: {query}"
            if shape == "view":
                selects.models.append(name)
            elif dice.random() < 0.3:  # without the audit columns
                self._define(f"{name}_read", f"select k, j, v from {name}", kind="view")
                selects.models.append(f"{name}_read")

    def play(self):
        times = (FIRST_NIGHT + timedelta(hours=hours) for hours in count())
        with self.site.engine() as engine:
            if not warehouse_database(engine.project).dialect.writer:
                engine.warehouse.execute("set threads = 1")
            for night in range(NIGHTS):
                if night:
                    self._change(self.dice.sample(TABLES, self.dice.choice([1, 2, 3, 3])), self.dice.choice([2, 4, 6]))
                if self.dice.random() < 0.2:
                    year = self.dice.choice(VALUES)
                    self._run(engine, next(times), Years.of_partitions(year, year, range(2020, 2025)))
                self._compare(engine, night, self._run(engine, next(times), ALL_YEARS))
            sample = [engine.project.table(name).name for name in self.dice.sample(sorted(self.queries), 2)]
            verdicts = () if self.dropped else verify(engine, sample)
            self.faults += [f"verify: {v}\n{self.queries[str(v.table)]}" for v in verdicts if not v.ok]

    def _run(self, engine, time, years):
        """With no checks or log, which would take most of the time."""
        run, project, warehouse = engine.begin(RunOptions(years, now=time)), engine.project, engine.warehouse
        for table in TABLES:
            assert engine.load(project.table(f"stage.{table}"), run).ok
        states, methods = engine.states(), {}
        inputs = Inputs(project, warehouse.sql, states, run.date)
        for name, model in project.tables.items():
            if model.kind.keeps_history or self.dropped & {name, *project.above(name)}:
                continue
            try:
                with warehouse.scratch.workspace(), warehouse.transaction():
                    load, state = update_model(warehouse, model, inputs, run)
                    if state != states.get(name):
                        write_state(warehouse, name, state)
                states[name], methods[name] = state, load.method
            except Exception as error:
                self.dropped.add(name)
                if "faithfully" in str(error):
                    self.tally["refused by name"] += 1
                else:
                    self.faults.append(f"{name} failed: {error!r}\n{self.queries[str(name)]}")
        return methods

    def _compare(self, engine, night, methods):
        for name, method in methods.items():
            if str(name) in self.queries and not self.dropped & engine.project.above(name):
                self.tally[method] += 1
                rows = f"select k, j, v from {name}"
                expected, found = Counter(self.plain.execute(rows).fetchall()), Counter(engine.warehouse.rows(rows))
                if expected != found:
                    self.dropped.add(name)
                    told = f"missing {list(expected - found)[:3]}, extra {list(found - expected)[:3]}"
                    self.faults.append(f"{name}, night {night}, by {method}: {told}\n{self.queries[str(name)]}")


def trials(folder, warehouse, cases):
    tally, faults = Counter(), []
    for seed in count(int(os.environ.get("MARQ_SEED", 1))):
        with closing(duckdb.connect(config={"threads": 1})) as plain:
            trial = Trial(Site(folder / str(seed), warehouse=warehouse()), seed, plain)
            trial.play()
        tally += trial.tally
        faults += [f"seed {seed}: {fault}" for fault in trial.faults]
        done = tally.total() - tally["refused by name"]
        print(f"seed {seed}: {done} cases so far, {dict(tally)}", *trial.faults, sep="\n", flush=True)
        if done >= int(os.environ.get("MARQ_CASES", cases)):
            break
    assert not faults, "\n\n".join(faults)
    assert tally["slices"] > done / 20, "too few were narrowed to prove anything"


def test_a_slice_needs_no_rows_but_those_of_the_tables_tied_to_it():
    """The proof alone, which is cheap. Here a case is a SELECT with a tied table, narrowed to some slices."""
    dice, done = random.Random(int(os.environ.get("MARQ_SEED", 1))), 0
    selects = Selects(dice, [f"s.{table}" for table in TABLES], portable=False)
    plain = duckdb.connect(config={"threads": 1}).execute("create schema s")
    while done < int(os.environ.get("MARQ_CASES", 300)):
        for table in TABLES if done % 50 == 0 else ():
            rows = (", ".join(str(dice.choice(["null", *VALUES, *VALUES])) for _ in COLUMNS) for _ in range(9))
            plain.execute(f"create or replace table s.{table} as from (values ({'), ('.join(rows)})) as t (k, j, v)")
        query, names = parse_query(selects.query(dice.choice([1, 2, 2, 3])), ""), dice.choice(["k", "k", "j", "kj"])
        for leaf, table in enumerate(table_references(query)):
            table.meta[LEAF] = leaf
        if not (tied := tied_leaves(Lineage(query, lambda _: COLUMNS), names, lambda _: "number")):
            continue
        slices = [[dice.choice([None, *VALUES]) for _ in names] for _ in range(len(names) ** 2)]

        def within(columns, slices=slices):
            tests = (zip(columns, values, strict=True) for values in slices)
            return " or ".join(" and ".join(f"{c} is not distinct from {v or 'null'}" for c, v in t) for t in tests)

        def read(table, tied=tied):
            demand = tied.get(table.meta[LEAF])
            return f"(from s.{table.name} where {within(demand) if demand else 'true'})"

        try:
            whole = plain.execute(f"select k, j, v from ({text_of(query)})").fetchall()
        except (duckdb.BinderException, duckdb.NotImplementedException):
            continue
        narrowed = plain.execute(f"select k, j, v from ({spliced(query, read, date.min)})").fetchall()
        places = [COLUMNS.index(name) for name in names]
        expected, found = (Counter(r for r in rows if [r[p] for p in places] in slices) for rows in (whole, narrowed))
        assert expected == found, f"{tied}: {text_of(query)}"
        if (done := done + 1) % 1000 == 0:
            print(f"{done} cases so far", flush=True)


def test_random_selects_on_duckdb(tmp_path):
    trials(tmp_path, lambda: "duckdb:///warehouse.duckdb", 240)


@pytest.mark.promise
def test_random_selects_on_postgres(tmp_path, two_databases):
    trials(tmp_path, lambda: emptied(two_databases[0]), 100)

"""What happens to a project between its random nights: undos, a changed key, renames and a move."""

from collections import Counter, defaultdict

from marq_assets.lifecycle.moving import move_warehouse
from marq_assets.lifecycle.rekey import Rekey
from marq_assets.lifecycle.undo import Undo, catch_up

STAMPS = "stage_created, stage_modified, stage_deleteflag"
INTERVAL = "psa_valid_from, psa_valid_to"


class Repairs:
    """Adds a keyless table, and one with an `ignore` column that is rekeyed and renamed, each with a sliced model."""

    def __init__(self, site, dice, pay_columns):
        self.site, self.dice = site, dice
        self.watched, self.column, self.key, self.renames = "st.seen", "amount", ["id", "part"], {}
        self.columns = {"st.pay": pay_columns, "st.dept": "dept, effdt, name, floor", "st.bag": "dept, paid_on"}
        self.past = defaultdict(dict)  # by table and time, its rows and its history
        site.stage("st.bag", "select dept, paid_on from pay", None, keyless=True, year="paid_on", max_deletes=1)
        site.model("dw.bagged", "select dept, count(*) as n from st.bag group by dept", key="dept", slice="dept")
        self._write_watched()

    def _write_watched(self):
        select = f"select id, part, person, amount as {self.column} from pay"
        self.site.stage(self.watched, select, self.key, ignore=self.column, max_deletes=1, **self.renames)
        sums = f"select id, sum({self.column}) as total from {self.watched} group by id"
        self.site.model("dw.sums", sums, key="id", slice="id")

    def _held(self, warehouse, table):
        """Neither an undo nor a rekey promises more of the watched table than its versions."""
        history = table.replace(".", "_psa.")
        queries = [f"select id, part, person, {INTERVAL} from {history}"]
        if columns := self.columns.get(table):
            queries = [
                f"select {columns}, {STAMPS}, sys_hash_id from {table}",
                f"select {columns}, {INTERVAL}, psa_deleted_at from {history}",
                f"select row_key, detected_at from etl.deleted_keys where table_name = '{table}'",
            ]
        return [Counter(warehouse.rows(*self.site.spelled(query))) for query in queries]

    def remember(self):
        with self.site.engine() as engine:
            for table in (*self.columns, self.watched):
                self.past[table][self.site.now] = self._held(engine.warehouse, table)

    def assert_exact(self, pay):
        site, sums = self.site, Counter()
        live = site.bag(f"select id, part, person, {self.column} from {self.watched} where stage_deleteflag = 0")
        assert live == Counter((*key, row[0], row[4]) for key, row in pay.items())
        bag = Counter((row[2], row[3]) for row in pay.values())
        assert site.bag("select dept, paid_on from st.bag where stage_deleteflag = 0") == bag
        assert dict(site.rows("select dept, n from dw.bagged")) == Counter(row[2] for row in pay.values())
        for (id_, _), row in pay.items():
            sums[id_] += row[4]
        assert dict(site.rows("select id, total from dw.sums")) == dict(sums)

    def undo(self):
        site, project = self.site, self.site.project
        tables = self.dice.sample(sorted(self.past), self.dice.randint(1, len(self.past)))
        moment = self.dice.choice(sorted(set.intersection(*(set(self.past[table]) for table in tables))))
        with site.engine() as engine:
            undoing = Undo(engine, list(map(project.table, tables)), moment)
            repair = undoing.apply()
            for table in tables:
                assert self._held(engine.warehouse, table) == self.past[table][moment]
                self.past[table] = {then: held for then, held in self.past[table].items() if then <= moment}
        assert [result.error for result in catch_up(project, undoing.models, repair) if not result.ok] == []
        live = site.bag("select id, part, person, dept from st.pay where stage_deleteflag = 0")
        assert site.bag("select id, part, person, f.dept from dm.fact f join dm.dim_dept using (dept_key)") == live

    def rekey(self):
        self.key = ["id", "part"] if "person" in self.key else ["id", "part", "person"]
        self._write_watched()
        with self.site.engine() as engine:
            before = self._held(engine.warehouse, self.watched)
            assert Rekey(engine, engine.project.table(self.watched)).apply()
            assert self._held(engine.warehouse, self.watched) == before

    def rename(self):
        if not self.renames:
            (self.site.root / "sql" / "st" / "seen.sql").unlink()
            self.watched, self.column = "st.watched", "paid"
            self.renames = {"renamed_from": "st.seen", "renamed": {"paid": "amount"}}
            self.past[self.watched] = self.past.pop("st.seen")
            self._write_watched()

    def move(self):
        move_warehouse(self.site.project, "duckdb:///moved.duckdb", print)
        self.site.warehouse_url, self.site.spelled = "duckdb:///moved.duckdb", lambda sql: [sql]

    def undone(self, columns):
        with self.site.engine() as engine:
            exists = engine.warehouse.catalogue.kind_of(engine.project.table("st.pay").name.undone_versions)
        return self.site.bag(f"select {columns} from st_psa.pay__undone") if exists else Counter()

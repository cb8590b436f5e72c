"""What must hold of a shipped project after any run."""

from collections import Counter

from marq_assets.project.tables import Model
from marq_assets_tests.shipped.naive import expected_tables, grouped, in_force, values
from marq_assets_tests.shipped.naive_questions import answers

AUDIT = {"last_loaded", "modified_by_user"}

# For each aggregate: its fact, the columns that it is compared by, and its measures as sums over that fact.
AGGREGATES = {
    "olap.headcount": ("dm.w_wrkfc_evt_month_f", ("month_end_dt", "deptid"), ("headcount", "fte", "terminations")),
    "olap.payroll_cost": ("dm.fact_payroll", ("pay_end_dt", "erncd"), ("hours", "amount")),
    "olap.enrollment": ("acad.fact_enrollment", ("strm", "acad_prog"), ("unt_taken",)),
    "olap.ledger": ("dm.fact_gl_transaction", ("accounting_year", "account"), ("amount",)),
}


def assert_same(found, expected, table):
    found, expected = Counter(found), Counter(expected)
    extra, missing = list(found - expected)[:3], list(expected - found)[:3]
    assert (extra, missing) == ([], []), table


def worked_out(site):
    return {table: list(rows) for table, rows in expected_tables(site, answers).items()}


def assert_true_to_sources(site, expected=None):
    expected = expected or worked_out(site)
    with site.engine() as engine:

        def stored(table, names):
            return engine.warehouse.rows(f"select {', '.join(names)} from {table}")

        for table, rows in expected.items():
            names = list(rows[0]) if rows else ["stage_source"]
            assert_same(stored(table, names), (values(row, *names) for row in rows), f"{table} {names}")
        for table, (fact, by, measures) in AGGREGATES.items():
            if fact in expected:
                names = ("stage_source", *by, *measures)
                cells = [dict(zip(names, row, strict=True)) for row in stored(table, names)]
                counted = [row for row in expected[fact] if row.get("enrolled_ind", 1)]
                assert_same(_totals(cells, by, measures), _totals(counted, by, measures), table)


def _totals(rows, by, measures):
    groups = grouped(rows, "stage_source", *by)
    return [(*key, *(sum(row[name] for row in group) for name in measures)) for key, group in groups.items()]


# For a fact's key: its dimension and date, the source table behind it, and the two sides' codes and the name compared.
KEYS = [
    ("dm.w_wrkfc_evt_month_f", "department", "month_end_dt", "ps_dept_tbl", "setid_dept=setid deptid", "descr"),
    ("dm.w_wrkfc_evt_f", "job", "event_dt", "ps_jobcode_tbl", "setid_jobcode=setid jobcode", "descr"),
    ("dm.w_wrkfc_evt_f", "employee", "event_dt", "ps_names", "emplid", "last_name"),
    ("dm.fact_payroll", "employee", "pay_end_dt", "ps_names", "emplid", "last_name"),
    ("dm.fact_payroll", "position", "pay_end_dt", "ps_position_data", "position_nbr", "descr"),
    ("dm.fact_payroll", "allowance", "pay_end_dt", "ps_earnings_tbl", "erncd", "descr"),
    ("dm.fact_payroll", "reason", "pay_end_dt", "ps_actn_reason_tbl", "action action_reason", "descr"),
    ("acad.fact_enrollment", "student", "term_begin_dt", "ps_names", "emplid", "last_name"),
    ("acad.fact_enrollment", "program", "term_begin_dt", "ps_acad_prog_tbl", "institution acad_prog", "descr"),
    ("acad.fact_census", "program", "term_begin_dt", "ps_acad_prog_tbl", "institution acad_prog", "descr"),
    ("acad.fact_cohort", "student", "term_begin_dt", "ps_names", "emplid", "last_name"),
    ("acad.fact_degree", "student", "degr_confer_dt", "ps_names", "emplid", "last_name"),
    ("dm.fact_payroll_funding", "employee", "pay_end_dt", "ps_names", "emplid", "last_name"),
]


def assert_keys_in_force(site):
    """Each key leads to the name that the source gives for the fact's date."""
    with site.engine() as engine:
        for fact, member, at, table, codes, name in KEYS:
            schema = fact.split(".")[0]
            own, theirs = zip(*((code.split("=")[0], code.split("=")[-1]) for code in codes.split()), strict=True)
            for source in site.serving("campus" if schema == "acad" else "hcm"):
                versions = [row for row in site.read(source, table) if row.get("name_type", "PRI") == "PRI"]
                versions = grouped(sorted(versions, key=lambda row: row["effdt"]), *theirs)
                found = engine.warehouse.rows(
                    f"select distinct d.{name}, f.{at}, f.{', f.'.join(own)} from {fact} f "
                    f"join {schema}.dim_{member} d using ({member}_key) "
                    f"where f.stage_source = '{source}' and d.deleted_at is null"
                )
                assert found
                for shown, day, *code in found:
                    rows = versions[tuple(code)]
                    assert shown == (in_force(rows, day) or next(iter(rows), {})).get(name), (fact, member, code, day)


def contents(site):
    """Every model's rows, less what depends on the order of loads.

    That is surrogate keys, for which the version's natural key stands, and what dimensions retain.
    """
    with site.engine() as engine:
        models = [table for table in engine.project.tables.values() if isinstance(table, Model)]
        versions, tables = {}, {}
        key_of = {name: lookup.dimension for model in models for name, lookup in model.lookups.items()}
        for model in sorted(models, key=lambda model: model.kind != "dimension"):
            names = [name for name in model.columns if name not in AUDIT]
            kept = "deleted_at is null and effective_from < effective_to" if model.kind == "dimension" else "1 = 1"
            listed = ", ".join(f'"{name}"' for name in names)
            rows = engine.warehouse.rows(f"select {listed} from {model.name} where {kept}")
            if model.kind == "dimension":
                places = [names.index(name) for name in (*model.key, "effective_from")]
                versions[str(model.name)] = {row[0]: [row[p] for p in places] for row in rows if row[0] != -1}
                rows = [row[1:] for row in rows]
            else:
                members = {place: versions[key_of[name]] for place, name in enumerate(names) if name in key_of}
                rows = [
                    tuple(tuple(members[p].get(value, ())) if p in members else value for p, value in enumerate(row))
                    for row in rows
                ]
            tables[str(model.name)] = rows
    return tables


def assert_same_contents(site, other):
    ours, theirs = contents(site), contents(other)
    assert ours.keys() == theirs.keys()
    for table, rows in ours.items():
        assert rows, table
        assert_same(rows, theirs[table], table)


def recomputed_whole(night):
    return {table: x.message for table, result in night.items() for x in result.loads if x.method == "whole"}


def warnings(night):
    return {(table, check.name) for table, result in night.items() for check in result.checks if not check.passed}

"""`marq upgrade`."""

import shutil

import pytest

from marq_assets.lifecycle.upgrade import Upgrade
from marq_assets.lifecycle.upgrade_merge import has_conflict, merged
from marq_assets.onboarding.new_project import create_project
from marq_assets.project.errors import ProjectError
from marq_assets.project.shipped import RECORD_FILE, first_release_files, record_of, shipped_files
from marq_assets_tests.formats.released import RELEASES, release
from marq_assets_tests.harness import Site

COLUMNS = "select\n    id,\n    a,\n    b,\n    c,\n    d\nfrom t"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def upgraded(site, shipped):
    work = Upgrade(site.project.root if not (site.root / "marq.toml").exists() else site.root, shipped.root)
    work.apply()
    return {step.file.rpartition("/")[2].partition(".")[0]: step for step in work.steps}


@pytest.fixture
def shipped(tmp_path):
    site = Site(tmp_path / "shipped")
    for name in ("plain", "edited", "disputed", "deleted", "retired"):
        site.stage(f"s.{name}", COLUMNS)
    site.model("m.reader", "select id from s.plain", key="id")
    return site


@pytest.fixture
def ours(tmp_path, shipped):
    shutil.copytree(shipped.root, tmp_path / "ours")
    write(tmp_path / "ours", {RECORD_FILE: record_of(shipped_files(shipped.root))})
    return Site(tmp_path / "ours")


def test_the_sites_edits_and_deletions_stay(ours, shipped):
    ours.stage("s.edited", COLUMNS.replace("d\n", "d as ours\n"))
    edited = ours.root / "sql/s/edited.sql"
    edited.write_bytes(edited.read_bytes().replace(b"\n", b"\r\n"))
    ours.stage("s.disputed", COLUMNS.replace("a,", "a as ours,"))
    ours.stage("s.namesake", "select id from ours")
    (ours.root / "sql/s/deleted.sql").unlink()
    (shipped.root / "sql/s/retired.sql").unlink()
    for name in ("edited", "disputed", "deleted", "namesake", "fresh"):
        shipped.stage(f"s.{name}", COLUMNS.replace("a,", "a as theirs,"))
    shipped.stage("s.plain", COLUMNS, key=["id", "a"])
    shipped.model("m.orphan", "select id from s.deleted", key="id")
    shipped.model("m.reader", "select id from s.plain join m.orphan using (id)", key="id")
    write(shipped.root, {"macros/new.sql": "create macro one() as 1;", "tests/of_orphan.toml": 'table = "m.orphan"'})

    steps = upgraded(ours, shipped)
    assert {name: step.action for name, step in steps.items()} == {
        "plain": "updated",
        "edited": "merged",
        "disputed": "conflict",
        "namesake": "conflict",
        "retired": "kept",
        "fresh": "added",
        "new": "added",
        "orphan": "left out",
        "of_orphan": "left out",
        "reader": "kept",
    }
    assert [str(step.rekeyed) for step in steps.values() if step.rekeyed] == ["s.plain"]
    assert b"a as theirs,\r\n    b,\r\n    c,\r\n    d as ours\r\n" in edited.read_bytes()
    marked = "<<<<<<< yours\n    a as ours,\n=======\n    a as theirs,\n>>>>>>> as shipped now\n"
    assert marked in (ours.root / "sql/s/disputed.sql").read_text()
    assert not (ours.root / "sql/s/deleted.sql").exists() and (ours.root / "sql/s/retired.sql").exists()

    before = shipped_files(ours.root)
    assert upgraded(ours, shipped)["disputed"].action == "conflict" and shipped_files(ours.root) == before
    for name in ("disputed", "namesake", "deleted"):
        ours.stage(f"s.{name}", COLUMNS)
    assert {name: step.action for name, step in upgraded(ours, shipped).items()} == {
        "orphan": "added",
        "of_orphan": "added",
        "reader": "updated",
    }
    assert not upgraded(ours, shipped) and len(ours.project.tables) == 9


def test_a_comment_that_only_moved_is_no_conflict():
    base = "a,  -- A\nb,  -- B\n' -- x',\n"
    theirs = "a,    -- A\nb,    -- B\n' -- x',\n"
    assert merged(base.replace("b,", "mine,\nb,"), base, theirs) == theirs.replace("b,", "mine,\nb,")
    assert has_conflict(merged(base + "mine\n", base, base.replace("' --", "'   --")))


def test_nothing_is_written_without_git_or_a_sound_record(ours, shipped, monkeypatch):
    ours.stage("s.edited", COLUMNS.replace("d\n", "d as ours\n"))
    for name in ("deleted", "edited"):
        shipped.stage(f"s.{name}", COLUMNS.replace("a,", "a as theirs,"))
    before = shipped_files(ours.root)
    monkeypatch.setenv("PATH", "")
    with pytest.raises(ProjectError, match="needs git"):
        upgraded(ours, shipped)
    write(ours.root, {RECORD_FILE: "[]"})
    with pytest.raises(ProjectError, match="Restore it"):
        upgraded(ours, shipped)
    assert shipped_files(ours.root) == before


def test_a_project_of_the_first_release_becomes_a_new_one(embedded, marq):
    write(embedded.root, first_release_files())
    assert marq(embedded, "upgrade", "--dry-run").status == 0
    assert shipped_files(embedded.root) == first_release_files() and not (embedded.root / RECORD_FILE).exists()
    ended = marq(embedded, "upgrade")
    assert ended.status == 0 and "marq rekey ifs.fact_gl_transaction_bi --yes" in ended.out
    grants = ended.out.partition("source tables: ")[2].partition(".")[0].split(", ")
    assert "ps_person_sa" in grants and not {"ps_job", "ps_acad_prog", "ps_acad_prog_appl"} & set(grants)
    assert shipped_files(embedded.root) == first_release_files() | shipped_files()
    assert "up to date" in marq(embedded, "upgrade").out


@pytest.mark.parametrize("has_record", [True, False])
def test_an_empty_project_stays_its_own(embedded, marq, has_record):
    if has_record:
        create_project(embedded.root, empty=True)
    embedded.stage("ps.ps_job", "select emplid, effdt from ps_job", key=["emplid", "effdt"])
    before = shipped_files(embedded.root)
    assert "no shipped files" in marq(embedded, "upgrade").out and shipped_files(embedded.root) == before


@pytest.mark.promise
def test_the_kept_base_is_what_the_first_release_wrote(tmp_path):
    release(RELEASES[0], tmp_path / "release")("init", tmp_path / "project")
    assert shipped_files(tmp_path / "project") == first_release_files()

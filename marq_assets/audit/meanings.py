"""What each column of a table means, whether its file says so, marq adds it, or it is passed on from an input."""

from marq_assets.analysis.models import column_origins
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Dimension, Model, Table

_ADDED = {
    "stage_source": "Source that the row came from",
    "stage_created": "Load that first saw the row (UTC)",
    "stage_modified": "Load that last saw the row change, leave or return (UTC)",
    "stage_deleteflag": "1 if the source no longer has the row",
    "sys_hash_id": "Hash of the row's values",
    "psa_valid_from": "Load that opened this version (UTC)",
    "psa_valid_to": "Load that closed this version (UTC); NULL while it is current",
    "psa_deleted_at": "Load that found the row deleted (UTC)",
    "last_loaded": "Load that last changed the row (UTC)",
    "modified_by_user": "Database user that last changed the row",
}
_OF_A_VERSION = {
    "effective_from": "First day of this version",
    "effective_to": "Day after this version's last; 9999-12-31 while it is open",
    "is_current": "1 on the version in force on the run's date",
    "deleted_at": "When the member was deleted at the source",
}


def own_meanings(table: Table) -> dict[str, str]:
    """Those that the table's file alone gives. A comment stands over marq's words."""
    meanings = dict(_ADDED)
    if isinstance(table, Dimension):
        meanings |= _OF_A_VERSION
        meanings[table.surrogate_key] = "Number of the version, kept for good; -1 is the unknown member"
    for name, lookup in table.lookups.items() if isinstance(table, Model) else ():
        when = f", as in force at {lookup.at}" if lookup.at else ""
        meanings[name] = f"Key of {lookup.dimension} for {', '.join(lookup.on)}{when}; -1 if there is none"
    return meanings | dict(table.comments)


def column_meanings(project: Project) -> dict[TableName, dict[str, str]]:
    """A column with no comment takes that of the one input column of its name from which it comes."""
    found: dict[TableName, dict[str, str]] = {}
    for name, table in project.tables.items():
        found[name] = meanings = own_meanings(table)
        if meanings.keys() >= set(table.columns):
            continue
        for column, origins in column_origins(project, table).items():
            passed_on = {found[up].get(read) if read == column else None for up, read in origins if up in found}
            if len(passed_on) == 1 and (meaning := passed_on.pop()):
                meanings.setdefault(column, meaning)
    return found

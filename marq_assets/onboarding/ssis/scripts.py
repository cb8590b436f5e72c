"""What the .sql scripts and the Execute SQL tasks tell of tables and procedures."""

import re
from dataclasses import dataclass

from sqlglot import exp

from marq_assets.onboarding.draft import table_name
from marq_assets.onboarding.keys import Candidate
from marq_assets.onboarding.ssis.connections import DEFAULT_SCHEMA, Connection
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.merges import merge_keys, without_comments
from marq_assets.project.names import LANDING_SUFFIX, TableName

_FLAGS = re.IGNORECASE | re.DOTALL
_PART = r'(?:\[[^\][]+\]|"[^"]+"|[\w#$]+)'
OBJECT_NAME = rf"{_PART}(?:\.\.?{_PART}){{0,3}}"
BATCH_END = re.compile(r"^[ \t]*go[ \t;]*\r?$", re.IGNORECASE | re.MULTILINE)
_CREATE_TABLE = re.compile(rf"\bcreate\s+table\s+({OBJECT_NAME})\s*(?=\()", _FLAGS)
_IDENTITY = re.compile(rf"[(,]\s*({_PART})\s+\[?\w+\]?(?:\s*\([\d\s,]+\))?[\w\s]{{0,60}}?\bidentity\b", _FLAGS)
_PROCEDURE = re.compile(rf"\b(?:create|alter)\s+proc(?:edure)?\s+({OBJECT_NAME})", _FLAGS)
_BODY = re.compile(r"\bas\s+(?=(?:begin|set|select|with|declare|if|;)\b)", _FLAGS)
_FRAME = re.compile(
    r"\bset\s+(?:(?:nocount|xact_abort|fmtonly)\s+o(?:n|ff)|transaction\s+isolation\s+level\s+\w+\s+\w+)\s*;?", _FLAGS
)
_CALL = re.compile(rf"exec(?:ute)?\s+({OBJECT_NAME})(.*?)(?:\bwith\s+result\s+sets\b(.*))?", _FLAGS)
_WRITE = re.compile(
    rf"\b(?:update|insert|merge|delete|truncate\s+table)\s+(?:(?:into|from)\s+)?({OBJECT_NAME})", _FLAGS
)
_EMPTY = re.compile(rf"\b(?:(?:truncate|drop)\s+table(?:\s+if\s+exists)?|delete(?:\s+from)?)\s+({OBJECT_NAME})", _FLAGS)
_ALIAS = re.compile(rf"\b(?:from|join)\s+({OBJECT_NAME})\s+(?:as\s+)?(?=(\w+))", _FLAGS)
_ARGUMENT = re.compile(r"(?:(@\w+)\s*=\s*)?(N?'(?:[^']|'')*'|[^\s,;]+)", _FLAGS)


@dataclass(frozen=True)
class Call:
    """A source's call of a procedure that is one SELECT."""

    procedure: str
    select: str
    arguments: dict[str, str]  # by the parameter's @name, in lower case and in the call's order
    columns: list[str]  # the names that WITH RESULT SETS gives them


def object_name(text: str) -> TableName:
    *_, schema, name = ["", *(part.strip('[]"') for part in re.findall(rf"{_PART}|(?<=\.)(?=\.)", text))]
    return table_name(schema or DEFAULT_SCHEMA, name)


class Scripts:
    """Gathers keys, identity columns and procedures."""

    def __init__(self) -> None:
        self.merge_keys: dict[TableName, Candidate] = {}
        self.identities: dict[TableName, set[str]] = {}
        self._procedures: dict[TableName, str] = {}

    def learn(self, script: str, place: str) -> None:
        for target, key in merge_keys(script):
            self.merge_keys.setdefault(Connection().place(target).name, Candidate(key, f"the MERGE in {place}"))
        for batch in BATCH_END.split(without_comments(script)):
            if found := _PROCEDURE.search(batch):
                self._procedures.setdefault(object_name(found[1]), batch[found.end() :])
            _, *tables = _CREATE_TABLE.split(batch)
            for name, definition in zip(tables[::2], tables[1::2], strict=True):
                if identity := _IDENTITY.search(definition):
                    self.identities.setdefault(object_name(name), set()).add(identity[1].strip('[]"').lower())

    def call(self, sql: str) -> Call | None:
        """None if the SQL is no call."""
        if not (called := _CALL.fullmatch(_FRAME.sub("", without_comments(sql)).strip())):
            return None
        if (definition := self._procedures.get(object_name(called[1]))) is None:
            raise UnreadableError(f"its query is not a single SELECT. Give the script that creates {called[1]} too.")
        head, *body = _BODY.split(definition, maxsplit=1)
        select = _FRAME.sub("", "".join(body)).strip("; \t\r\n")
        if select.lower().startswith("begin"):
            select = select[len("begin") : select.lower().rfind("end")].strip("; \t\r\n")
        select = re.sub(r"(?i)\breturn(\s+\d+)?\Z", "", select)
        names = [name.lower() for name in re.findall(r"@\w+", head)]
        given = zip(_ARGUMENT.findall(called[2]), names, strict=False)
        arguments = {name.lower() or by_place: value for (name, value), by_place in given}
        columns = re.findall(rf"[(,]\s*({_PART})\s+\[?[a-z]", called[3] or "", _FLAGS)
        return Call(called[1], select, arguments, [name.strip('[]"') for name in columns])


def literal_of(argument: str) -> exp.Expr | None:
    if found := re.fullmatch(r"[nN]?'(.*)'", argument, re.DOTALL):
        return exp.Literal.string(found[1].replace("''", "'"))
    return exp.Literal.number(argument) if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", argument) else None


def named_tables(sql: str) -> set[TableName]:
    """Every name in it that could be a table's."""
    return {_marqs_name(name) for name in re.findall(OBJECT_NAME, without_comments(sql))}


def written_tables(sql: str) -> set[TableName]:
    """Those whose rows it changes, also under an alias."""
    code = without_comments(sql)
    aliases = {alias.lower(): name for name, alias in _ALIAS.findall(code)}
    return {_marqs_name(aliases.get(name.lower(), name)) for name in _WRITE.findall(code)}


def _marqs_name(text: str) -> TableName:
    name = object_name(text)
    return table_name(name.schema.removesuffix(LANDING_SUFFIX), name.table)


def emptied_tables(sql: str) -> set[TableName]:
    return {_marqs_name(name) for name in _EMPTY.findall(without_comments(sql))}

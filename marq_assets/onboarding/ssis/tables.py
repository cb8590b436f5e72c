"""The import's tables. Each is written when it is first needed, since one may read another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count

from marq_assets.databases import warehouse_database
from marq_assets.engine import refuse_unportable
from marq_assets.onboarding.draft import existing_file, table_name
from marq_assets.onboarding.ssis.connections import Place
from marq_assets.onboarding.ssis.copies import copied_columns
from marq_assets.onboarding.ssis.database_stages import DatabaseStages
from marq_assets.onboarding.ssis.file_stages import FileStages
from marq_assets.onboarding.ssis.files import UnreadableError
from marq_assets.onboarding.ssis.flows import Component, Flow, Purpose, columns, external, label, lineage
from marq_assets.onboarding.ssis.loaded import Loaded, as_in_project, over_loaded
from marq_assets.onboarding.ssis.lookups import LookupSettings
from marq_assets.onboarding.ssis.models import Identity, ModelWriter, left_out, unfilled
from marq_assets.onboarding.ssis.origin import PackageSource
from marq_assets.onboarding.ssis.reads import FlowRead
from marq_assets.onboarding.ssis.relations import FlowRelation
from marq_assets.onboarding.ssis.rows import PathColumn, Select, free_name
from marq_assets.onboarding.ssis.scripts import Scripts, named_tables, written_tables
from marq_assets.onboarding.ssis.surroundings import add_export, add_surroundings
from marq_assets.onboarding.ssis.table_text import TableText, existing_table
from marq_assets.onboarding.ssis.targets import FlowTarget, takes_only_bad_rows, targets_of
from marq_assets.onboarding.ssis.upkeep import Upkeep, table_columns
from marq_assets.project.errors import ProjectError
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.queries import DUCKDB
from marq_assets.project.tables import StagedTable
from marq_assets.project.validation import validate

_DESTINATIONS = (Purpose.TABLE_DESTINATION, Purpose.FILE_DESTINATION)


class ImportedTables:
    """Decides what each destination becomes, and what each source and Lookup reads."""

    def __init__(
        self, project: Project, origin: PackageSource, files: str | None, scripts: Scripts, flows: Sequence[Flow]
    ) -> None:
        self._project, self._origin, self._scripts = project, origin, scripts
        self.dialect = warehouse_database(project).dialect.name
        self.portable = self.dialect != DUCKDB
        self.files = FileStages(project, files, self._free_name)
        self._databases = DatabaseStages(project, origin, self._free_name)
        parts = [part for flow in flows for part in flow.components]
        self._reads = {
            p: FlowRead(p, origin, scripts) for p in parts if p.role in (Purpose.DATABASE_SOURCE, Purpose.LOOKUP)
        }
        ends = [part for part in parts if part.role in _DESTINATIONS and part.above]
        self.targets = targets_of([part for part in ends if not takes_only_bad_rows(part)])
        self._target_of = {own: target for target in self.targets for own in target.destinations}
        self.needless = {part: "its rows go to etl.error_rows" for part in ends if takes_only_bad_rows(part)}
        self.needless |= {part: why for part in self._target_of if (why := self._why_needless(part))}
        for target in self.targets:
            target.destinations = [own for own in target.destinations if own not in self.needless]
        self.scratch = {target.place.name for target in self.targets if target.place and not target.destinations}
        self.targets = [target for target in self.targets if target.destinations]
        self._names = {target.name for target in self.targets}
        self._loaded: dict[FlowTarget, Loaded] = {}
        self.texts: dict[FlowTarget, TableText] = {}
        self.faults: dict[FlowTarget, str] = {}  # why a target has no file
        self.stages: dict[Component, TableText] = {}  # by the component that reads each

    def write_all(self) -> None:
        for target in self.targets:
            self._load(target)

    def target_of(self, destination: Component) -> FlowTarget | None:
        return self._target_of.get(destination)

    def reads_own_table(self, lookup: Component) -> bool:
        places = self._reads[lookup].places
        return len(places) == 1 and any(self._fills(part, places[0]) for part in lookup.below)

    def places_read(self) -> Iterator[tuple[Component, Place]]:
        return ((part, place) for part, read in self._reads.items() for place in read.places)

    def relation(self, component: Component, select: Select) -> FlowRelation:
        read, is_lookup = self._reads.get(component), component.role is Purpose.LOOKUP
        if (
            read
            and read.places
            and all(loaded := {place: self._loaded_at(place, read) for place in read.places}.values())
        ):
            found = {place: table for place, table in zip(read.places, loaded, strict=True) if table}
            return over_loaded(read, found, select, is_lookup)
        if read:
            stage = self._databases.shared(read, _used_columns(component), is_lookup)
            select.to_do += self._in_the_warehouse(read)
        else:
            stage = self.files.shared(component)
        self._validate(stage.text)
        self.stages[component] = stage.text
        select.gaps += [*stage.gaps, *[f"it reads {stage.text.name}, which is a draft."] * bool(stage.text.gaps)]
        serving = [own for own in self._project.settings.sources.values() if self._origin.system in own.serves]
        return replace(stage.relation, key=()) if len(serving) > 1 else stage.relation

    def _load(self, target: FlowTarget) -> Loaded:
        if target not in self._loaded:
            unread = FlowRelation(str(target.name), {})
            self._loaded[target] = Loaded(unread, f"it reads {target.name}, which is made from its own rows.")
            try:
                self.texts[target], relation = self._written(target)
                self._loaded[target] = Loaded(
                    relation, f"it reads {target.name}, which is a draft." * bool(self.texts[target].gaps)
                )
            except (UnreadableError, ProjectError, RecursionError) as error:
                self.faults[target] = "it is too long to follow." if isinstance(error, RecursionError) else str(error)
                self._loaded[target] = Loaded(relation := unread, f"it reads {target.name}, which was not imported.")
            if table := existing_table(self._project, target.name):
                self._loaded[target] = as_in_project(table, relation.columns)
        return self._loaded[target]

    def _written(self, target: FlowTarget) -> tuple[TableText, FlowRelation]:
        flows = [Upkeep(own, self.reads_own_table) for own in target.distinct]
        identity = self._identity(target, flows[0])
        is_dimension = identity.column and (identity.looked_up_on or target.name.table.startswith("dim"))
        copy = self._copy(target, flows[0]) if target.place and len(flows) == 1 and not is_dimension else None
        text, relation = copy or ModelWriter(target.name, flows, identity, self).write()
        for lookup in (lookup for flow in flows for lookup in flow.lookups):
            if not any(self._fills(own, self._reads[lookup].places[0]) for own in target.destinations):
                text.gaps.append(f"{lookup.described()} chooses its rows by what another table held before the load.")
        if not target.place:
            add_export(text, target)
        add_surroundings(text, target)
        self._validate(text)
        return text, relation

    def _copy(self, target: FlowTarget, upkeep: Upkeep) -> tuple[TableText, FlowRelation] | None:
        if not (copied := copied_columns(upkeep.destination)) or upkeep.commands:
            return None
        source, mapping, omitted = copied
        if read := self._reads.get(source):
            if read.places and all(self._target_at(place, read) for place in read.places):
                return None
            stage = self._databases.copy(
                read, target.name, mapping, self._scripts.merge_keys.get(upkeep.destination.place.name)
            )
            stage.text.to_do += (
                self._in_the_warehouse(read) if any(self._target_at(p, read) for p in read.places) else []
            )
        else:
            stage = self.files.copy(source, target.name, mapping, table_columns(upkeep.destination))
            merged_on = self._scripts.merge_keys.get(upkeep.destination.place.name)
            if merged_on and all(stage.relation.column(name).is_real for name in merged_on.columns):
                stage.text.key, stage.text.key_from = merged_on.columns, f"{merged_on.origin}; not tested on the data"
        fields = {**unfilled(upkeep), **omitted, **stage.relation.columns}
        left_out(fields, stage.text)
        return stage.text, replace(stage.relation, columns=fields)

    def _identity(self, target: FlowTarget, upkeep: Upkeep) -> Identity:
        """A package does not mark it. It is a whole number that no flow fills, which a script or its use points to."""
        types = table_columns(upkeep.destination)
        unset = [name for name in unfilled(upkeep) if types[name].is_integer and name not in upkeep.version_columns]
        readers = [
            p
            for p, place in self.places_read()
            if p.role is Purpose.LOOKUP and self._target_at(place, self._reads[p]) is target
        ]
        lookups = [LookupSettings(part) for part in readers if not self.reads_own_table(part)]
        declared = self._scripts.identities.get(target.place.name, set()) if target.place else set()
        likely = [
            *(name for name in unset if name in declared),
            *(name for name in unset if any(name in lookup.copies.values() for lookup in lookups)),
            *(
                name
                for name in unset
                if name.endswith(("key", "sk")) or (name.endswith("id") and name == next(iter(types)))
            ),
        ]
        if not (likely and target.place):
            return Identity()
        joins = (tuple(lookup.joins.values()) for lookup in lookups if likely[0] in lookup.copies.values())
        return Identity(likely[0], next((key for key in joins if likely[0] not in key), ()))

    def _fills(self, destination: Component, place: Place) -> bool:
        target = self._target_of.get(destination)
        return bool(target and target.place and (destination.place.may_be(place) or target.place.may_be(place)))

    def _target_at(self, place: Place, read: FlowRead) -> FlowTarget | None:
        """A source's table may have the name of a copy of it, so a source must be seen to read the same database."""
        component = read.component
        for target in self.targets:
            for own in target.destinations if target.place else ():
                if component.role is Purpose.LOOKUP and own.place.may_be(place):
                    return target
                if own.place.is_same(place) and not any(part in target.destinations for part in component.below):
                    return target
        return None

    def _loaded_at(self, place: Place, read: FlowRead) -> Loaded | None:
        if target := self._target_at(place, read):
            return self._load(target)
        table = existing_table(self._project, place.name) if self._is_beside_a_destination(place, read) else None
        expected = {name.lower(): PathColumn(name.lower(), type_) for name, type_ in read.saved.items()}
        return as_in_project(table, expected) if table and table.kind.has_rows else None

    def _is_beside_a_destination(self, place: Place, read: FlowRead) -> bool:
        """Whether it is in the old warehouse, where an earlier import may have found the flow that fills it."""
        below = [
            part.place
            for part in read.component.below
            if part.role is Purpose.TABLE_DESTINATION and part in self._target_of
        ]
        beside = any(replace(own, schema=place.schema, table=place.table).is_same(place) for own in below)
        return beside and not any(own.name == place.name for own in below)

    def _in_the_warehouse(self, read: FlowRead) -> list[str]:
        """What is staged from the source although an imported flow now fills it."""
        return [
            f"{read.component.described()} still reads the old {place.name}, with tables that no flow loads. "
            f"Join {target.name} in a model."
            for place in read.places
            if (target := self._target_at(place, read))
        ]

    def _why_needless(self, destination: Component) -> str:
        if destination.role is not Purpose.TABLE_DESTINATION:
            return ""
        name, target = destination.place.name, self._target_of[destination]
        sources = [
            place
            for part in destination.above
            if part.role is Purpose.DATABASE_SOURCE
            for place in self._reads[part].places
        ]
        landings = [own.place for own in target.destinations if own.place != destination.place]
        if len(sources) == 1 and sources[0] in landings and copied_columns(destination):
            return "marq moves rows on from its landing table itself"
        for lookup in (
            part for part in destination.above if part.role is Purpose.LOOKUP and self.reads_own_table(part)
        ):
            own = self._reads[lookup].places[0].name
            statements = [task.statement for task in destination.task.package.tasks if destination.task in task.earlier]
            if own != name and any(own in written_tables(sql) and name in named_tables(sql) for sql in statements):
                return f"it only holds the rows by which {own} is updated"
        return ""

    def _free_name(self, wanted: TableName, hint: str, serves: Callable[[StagedTable], bool]) -> TableName:
        longer = free_name(f"{wanted.table}_{hint}", ())
        for number in count():
            name = table_name(wanted.schema, [wanted.table, longer, f"{longer}_{number}"][min(number, 2)])
            table = existing_table(self._project, name)
            is_free = not existing_file(self._project.root, name) or (isinstance(table, StagedTable) and serves(table))
            if is_free and name not in self._names:
                break
        self._names.add(name)
        return name

    def _validate(self, text: TableText) -> None:
        """A file that the project would refuse is a draft, so that the project always loads."""
        try:
            if not text.gaps:
                table = text.table(self._project)
                validate(replace(text, sections={}).table(self._project) if text.sections.get("lookups") else table, {})
                refuse_unportable(replace(self._project, tables={table.name: table}))
        except ProjectError as error:
            text.gaps.append(str(error))


def _used_columns(component: Component) -> set[str]:
    """Those of a source or a reference that its flow takes, by the database's names."""
    if component.role is Purpose.LOOKUP:
        return set(LookupSettings(component).used)
    taken = {lineage(column) for part in component.below for port in part.inputs for column in columns(port)}
    return {
        label(external(c, port)).lower() for port in component.outputs for c in columns(port) if lineage(c) in taken
    }

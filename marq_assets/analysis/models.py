"""Which upstream columns each of a model's columns is made from."""

from marq_assets.analysis.lineage import Lineage, Origin
from marq_assets.project.names import TableName
from marq_assets.project.project import Project
from marq_assets.project.tables import Dimension, Model, Table


def lineage_of(project: Project, model: Model) -> Lineage:
    return Lineage(model.query, project.columns_of)


def column_origins(project: Project, table: Table) -> dict[str, set[Origin]]:
    """With the columns that marq adds. A staged table's history counts as the table."""
    if not isinstance(table, Model):
        return {}
    lineage = lineage_of(project, table)
    origins = {
        name: {Origin(read.owner, column) for read, column in lineage.origins(output)}
        for name, output in lineage.outputs.items()
    }
    if isinstance(table, Dimension) and table.header.effective:
        origins["effective_from"] = origins["effective_to"] = origins.get(table.header.effective, set())
    for name, lookup in table.lookups.items():
        dimension = project.tables[TableName.parse(lookup.dimension)]
        codes = (origins.get(column, set()) for column in (*lookup.on, lookup.at) if column)
        origins[name] = {Origin(dimension.name, dimension.columns[0])}.union(*codes)
    return {name: origins[name] for name in table.columns if name in origins}

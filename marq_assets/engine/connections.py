"""Opens a project's sources by name."""

from marq_assets.project.errors import ProjectError, suggestion
from marq_assets.project.project import Project
from marq_assets.sources.base import Source


def open_source(project: Project, name: str) -> Source:
    """The source of that name, in any letter case. No connection is opened until it is read."""
    sources = project.settings.sources
    spellings = {known.lower(): known for known in sources}
    if name.lower() not in spellings:
        cure = suggestion(name, spellings) or f" Its sources are: {', '.join(sources) or 'none'}."
        raise ProjectError(f"The project has no source `{name}`.{cure}")
    name = spellings[name.lower()]
    settings = sources[name]
    if settings.path is not None:
        from marq_assets.files import FileSource

        return FileSource(name, settings, project.root / settings.path)

    from marq_assets.sources.databases.source import DatabaseSource

    assert settings.url is not None
    return DatabaseSource(name, settings, project.environment.expand_url(settings.url), project.root)

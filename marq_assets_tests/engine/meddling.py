from contextlib import contextmanager

from marq_assets.engine.connections import open_source


def meddling(site, meddle):
    """Sources whose readers pass through `meddle`."""

    def opened(name):
        source = open_source(site.project, name)
        read = source.read

        @contextmanager
        def reading(table):
            with read(table) as reader:
                meddle(reader)
                yield reader

        source.read = reading
        return source

    return opened

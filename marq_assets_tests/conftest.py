from marq_assets_tests.postgres_server import postgres
from marq_assets_tests.scriptdom import scriptdom

__all__ = ["postgres", "scriptdom"]

from marq_assets_tests.postgres_server import postgres

__all__ = ["postgres"]

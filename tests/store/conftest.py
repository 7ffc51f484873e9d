from tests.engine.conftest import any_store, no_store_variables, store, url  # noqa: F401
from tests.postgres import postgres_url  # noqa: F401

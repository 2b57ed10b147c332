"""Run by `echowatch.store.database.migrate`, which supplies the connection."""

from alembic import context
from echowatch.store.tables import metadata

context.configure(connection=context.config.attributes["connection"], target_metadata=metadata)
with context.begin_transaction():
    context.run_migrations()

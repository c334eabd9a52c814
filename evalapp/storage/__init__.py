"""The database and the data folder: tables, engines, migrations and health."""

"""The tables, and the steps that bring a database of any earlier version up to date."""

from typing import Any

from psycopg import Cursor, sql

from sensorgate import api

# Names are compared as bytes, which is faster and survives an upgrade of the system's locales.
_FIRST = """
CREATE TABLE readings (
    gateway text COLLATE "C" NOT NULL,
    stream text COLLATE "C" NOT NULL,
    node text COLLATE "C" NOT NULL,
    field text COLLATE "C" NOT NULL,
    time timestamptz NOT NULL,
    value double precision,
    text text,
    status text NOT NULL,
    method text,
    low double precision,
    high double precision,
    raw double precision,
    raw_text text,
    reason text,
    observed timestamptz,
    epoch text NOT NULL,
    revision integer NOT NULL,
    PRIMARY KEY (gateway, stream, node, time, field)
);
CREATE INDEX readings_by_time ON readings USING brin (time);

CREATE TABLE series (
    gateway text COLLATE "C" NOT NULL,
    stream text COLLATE "C" NOT NULL,
    node text COLLATE "C" NOT NULL,
    field text COLLATE "C" NOT NULL,
    quantity text,
    unit text,
    kind text,
    title text,
    node_title text,
    PRIMARY KEY (gateway, stream, node, field)
);

CREATE TABLE aggregates (
    gateway text COLLATE "C" NOT NULL,
    stream text COLLATE "C" NOT NULL,
    name text COLLATE "C" NOT NULL,
    node text COLLATE "C" NOT NULL,
    start_time timestamptz NOT NULL,
    end_time timestamptz NOT NULL,
    details jsonb NOT NULL,
    epoch text NOT NULL,
    revision integer NOT NULL,
    PRIMARY KEY (gateway, stream, name, node, end_time)
);

CREATE TABLE events (
    id uuid PRIMARY KEY,
    gateway text COLLATE "C" NOT NULL,
    stream text COLLATE "C" NOT NULL,
    node text COLLATE "C",
    time timestamptz NOT NULL,
    type text NOT NULL,
    name text,
    state text,
    details jsonb NOT NULL
);
CREATE INDEX events_by_time ON events (time);

DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_extension WHERE extname = 'timescaledb') THEN
        EXECUTE format(
            'SELECT %s.create_hypertable(''readings'', ''time'')',
            (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'timescaledb')
        );
    END IF;
END $$;
"""

MIGRATIONS = [_FIRST]
"""Step N makes version N. Add a step for a change, and never edit one that was released."""


def choose_schema(cursor: Cursor[Any], schema: str | None) -> None:
    """For this transaction only, so that it also holds behind a connection pooler."""
    if schema:
        cursor.execute(sql.SQL("SET LOCAL search_path TO {}").format(sql.Identifier(schema)))


def migrate(cursor: Cursor[Any], schema: str | None) -> None:
    """Call this in a transaction. A database that is up to date needs no right to create."""
    cursor.execute("SELECT pg_advisory_xact_lock(hashtext('sensorgate schema'))")
    choose_schema(cursor, schema)
    if schema and not _one(cursor, "SELECT current_schema()"):
        cursor.execute(sql.SQL("CREATE SCHEMA IF NOT EXISTS {}").format(sql.Identifier(schema)))
    if not _one(cursor, "SELECT to_regclass('sensorgate_schema')"):
        cursor.execute("CREATE TABLE sensorgate_schema (version integer PRIMARY KEY)")
    version = _one(cursor, "SELECT max(version) FROM sensorgate_schema") or 0
    if version > len(MIGRATIONS):
        raise api.TryLater(
            f"the tables have version {version}, and this sensorgate knows {len(MIGRATIONS)}; "
            "upgrade it"
        )
    for number, step in enumerate(MIGRATIONS[version:], version + 1):
        cursor.execute(step)
        cursor.execute("INSERT INTO sensorgate_schema VALUES (%s)", [number])


def _one(cursor: Cursor[Any], query: str) -> Any:
    return cursor.execute(query).fetchall()[0][0]

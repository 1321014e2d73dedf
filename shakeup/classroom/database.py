"""The class database: teams, students, entries and settings, in one SQLite file."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from shakeup.filesystem import FileTransaction, sha256
from shakeup.gitignore import update_gitignore
from shakeup.refusal import CorruptFileError, FileError, UnsupportedFormatError

FILE_NAME = "class.sqlite"
OWNER_ONLY_MODE = 0o600
LOCK_TIMEOUT_SECONDS = 30
# MIGRATIONS[n] converts schema version n to n + 1. A new database runs them all.
MIGRATIONS = [
    """
    CREATE TABLE settings (
        only_row INTEGER PRIMARY KEY CHECK (only_row = 1),
        daily_limit INTEGER NOT NULL DEFAULT 5,
        deadline TEXT,
        stage TEXT NOT NULL DEFAULT 'open' CHECK (stage IN ('open', 'closed', 'revealed'))
    );
    INSERT INTO settings (only_row) VALUES (1);
    CREATE TABLE teams (
        id INTEGER PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        pseudonym TEXT NOT NULL UNIQUE,
        token_hash TEXT NOT NULL UNIQUE
    );
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY,
        team INTEGER NOT NULL REFERENCES teams,
        number INTEGER NOT NULL,
        time TEXT NOT NULL,
        file TEXT NOT NULL,
        public REAL NOT NULL,
        private REAL,
        picked INTEGER NOT NULL DEFAULT 0,
        UNIQUE (team, number)
    );
    CREATE TABLE files (
        entry INTEGER PRIMARY KEY REFERENCES entries,
        content BLOB NOT NULL
    )
    """,
    """
    ALTER TABLE settings ADD revision INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE teams ADD removed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD removed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE entries ADD digest TEXT;
    UPDATE entries SET digest = (SELECT sha256(content) FROM files WHERE entry = entries.id);
    UPDATE entries SET private = NULL WHERE abs(private) > 1e308;  -- JSON has no infinity
    CREATE TABLE people (
        id INTEGER PRIMARY KEY,
        team INTEGER NOT NULL REFERENCES teams,
        person TEXT NOT NULL,  -- their row of the roster, as JSON
        revision INTEGER NOT NULL  -- when a roster last listed them
    );
    CREATE TABLE pick_requests (
        team INTEGER NOT NULL REFERENCES teams,
        key TEXT NOT NULL,
        PRIMARY KEY (team, key)
    );
    CREATE VIEW live_entries AS
        SELECT entries.*, pseudonym FROM entries JOIN teams ON team = teams.id
        WHERE NOT entries.removed AND NOT teams.removed
    """,
]
SCHEMA_VERSION = len(MIGRATIONS)
STORAGE_ERROR_CODES = {
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_CANTOPEN,
}
CORRUPTION_ERROR_CODES = {sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB}


class MissingDatabaseError(FileError):
    """The class has no database, since it has not been given a roster."""


class StorageError(FileError):
    """The database's disk is full or read-only."""


class DatabaseLockedError(FileError):
    """Another process held the database's write lock for `LOCK_TIMEOUT_SECONDS`."""


class CorruptDatabaseError(CorruptFileError):
    """The database is empty, damaged or another program's. It has not been changed."""

    def __init__(self, path: Path, cause: str):
        super().__init__(
            f"{path} is damaged: {cause}. It has not been changed. Stop the server, and move "
            f"{path.name} and any {path.name}-wal and {path.name}-shm to another directory. Then "
            "do one of these:\n"
            f"  - Restore {path.name} from a backup.\n"
            "  - Salvage it with SQLite's shell: "
            f"sqlite3 MOVED_FILE .recover | sqlite3 {path.name}\n"
            "  - Start again, with new tokens and no entries: "
            "shakeup class teams DIRECTORY --roster FILE",
            path,
        )


@dataclass(frozen=True)
class Settings:
    """The rules of the competition, and `revision`, which counts write transactions."""

    daily_limit: int
    deadline: datetime | None
    stage: str
    revision: int

    def get_stage(self, time: datetime) -> str:
        """Return "open", "closed" or "revealed", taking the deadline into account."""
        if self.stage == "open" and self.deadline and time > self.deadline:
            return "closed"
        return self.stage


def get_current_time() -> datetime:
    """Return the time in UTC. Tests replace this function, so call it through the module."""
    return datetime.now(UTC)


def hash_token(token: str) -> str:
    """Return the digest under which a token is stored."""
    # A token has 96 random bits, so a fast, unsalted hash is enough.
    return sha256(token.strip().lower().encode("utf-8", "replace"))


def load_settings(connection: sqlite3.Connection) -> Settings:
    """Return the single row of the `settings` table."""
    row = connection.execute("SELECT * FROM settings").fetchone()
    deadline = datetime.fromisoformat(row["deadline"]) if row["deadline"] else None
    return Settings(row["daily_limit"], deadline, row["stage"], row["revision"])


@dataclass(frozen=True)
class ClassDatabase:
    """A database that `open_database` has validated. It holds no connection."""

    path: Path

    @contextmanager
    def transaction(self, write: bool = False) -> Iterator[sqlite3.Connection]:
        """Yield a connection. Writers are serialized, and are durable when the block exits."""
        with _open_connection(self.path) as connection, connection:
            connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            if write:
                connection.execute("UPDATE settings SET revision = revision + 1")
            yield connection

    @contextmanager
    def lock(self) -> Iterator[sqlite3.Connection]:
        """Yield a connection for reading, while no other process is in a write transaction."""
        with _open_connection(self.path) as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection


def open_database(directory: Path, create: bool = False) -> ClassDatabase:
    """Validate the database of a class directory, and migrate it to `SCHEMA_VERSION`.

    Parameters
    ----------
    directory
        The class directory.
    create
        Whether to create the database if there is none. An empty file is never replaced.

    Raises
    ------
    MissingDatabaseError, CorruptDatabaseError, UnsupportedFormatError, StorageError
    """
    path = directory.resolve() / FILE_NAME
    if not path.exists():
        log_path = path.with_name(f"{FILE_NAME}-wal")
        if log_path.exists() and log_path.stat().st_size:
            raise CorruptDatabaseError(path, f"it is missing, but {log_path.name} is there")
        if not create:
            raise MissingDatabaseError(
                f"{path.parent} has no teams yet. Start with: "
                "shakeup class serve DIRECTORY --roster FILE",
                path,
            )
        _create_database(path)
    with _open_connection(path) as connection:
        _validate_database(connection, path)
        update_gitignore(path.parent)
        connection.execute("PRAGMA journal_mode = WAL")
        if _get_version(connection) < SCHEMA_VERSION:
            _run_migrations(connection)
    return ClassDatabase(path)


def _create_database(path: Path) -> None:
    """Write the whole file atomically, so that an empty one always means damage."""
    with _create_in_memory(SCHEMA_VERSION) as connection, FileTransaction() as transaction:
        staged_path = transaction.stage(path, connection.serialize(), OWNER_ONLY_MODE)
        if not path.exists():  # another command may have created it meanwhile
            transaction.move(staged_path, path)


@contextmanager
def _create_in_memory(version: int) -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        _run_migrations(connection, version)
        yield connection


@contextmanager
def _open_connection(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.exists():  # SQLite would create an empty file
        raise MissingDatabaseError(f"{path} has been moved or deleted. Put it back.", path)
    if not path.stat().st_size:  # SQLite would take it for a new database, and delete its log
        raise CorruptDatabaseError(path, "it is empty, as after a failed copy")
    try:
        with closing(
            sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS, isolation_level=None)
        ) as connection:
            connection.row_factory = sqlite3.Row
            connection.execute("PRAGMA synchronous = FULL")
            yield connection
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF  # without the extended code
        if code in CORRUPTION_ERROR_CODES:
            raise CorruptDatabaseError(path, str(error)) from error
        if code == sqlite3.SQLITE_BUSY:
            raise DatabaseLockedError(
                f"{path.name} is locked by another program, so nothing was changed. Try again.",
                path,
            ) from error
        if code in STORAGE_ERROR_CODES:
            raise StorageError(
                f"{path.name} cannot be written ({error}), so nothing was changed. Its disk must "
                "have free space, and its directory must be writable.",
                path,
            ) from error
        raise


def _get_version(connection: sqlite3.Connection) -> int:
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def _list_columns(connection: sqlite3.Connection) -> set[tuple[str, str]]:
    query = (
        "SELECT tables.name, columns.name FROM sqlite_master AS tables, "
        "pragma_table_info(tables.name) AS columns WHERE tables.type = 'table'"
    )
    return {(table, column) for table, column in connection.execute(query)}


def _validate_database(connection: sqlite3.Connection, path: Path) -> None:
    version = _get_version(connection)
    if version > SCHEMA_VERSION:
        raise UnsupportedFormatError(
            f"{path} has schema version {version}. Upgrade Shakeup to open it.", path
        )
    if version < 1:
        raise CorruptDatabaseError(path, "it is not a class database")
    (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    if verdict != "ok":
        raise CorruptDatabaseError(path, verdict.splitlines()[-1])
    with _create_in_memory(version) as reference:
        missing_columns = _list_columns(reference) - _list_columns(connection)
    if missing_columns:
        raise CorruptDatabaseError(path, f"it has no column {'.'.join(min(missing_columns))}")
    if not connection.execute("SELECT 1 FROM settings").fetchone():
        raise CorruptDatabaseError(path, "its settings are missing")


def _run_migrations(connection: sqlite3.Connection, target_version: int = SCHEMA_VERSION) -> None:
    """Run the missing migrations in one transaction."""
    connection.create_function("sha256", 1, sha256)
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # The version is read under the lock, since another command may have migrated first.
        for migration in MIGRATIONS[_get_version(connection) : target_version]:
            for statement in migration.split(";"):
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {target_version}")

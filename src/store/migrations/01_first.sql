-- Agents made with `agent add`. A row with no settings overrides the token of an agent
-- from the settings file, after `agent rotate` or `agent revoke`.
CREATE TABLE agents (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    settings TEXT,
    token_hash BLOB, -- null once revoked
    replaces BLOB -- the hash of the token in token_env that this row overrides
) STRICT;

-- Approvers added in the panel. A row with no settings holds the token of one from the settings file.
CREATE TABLE approvers (
    name TEXT PRIMARY KEY, -- in lower case
    settings TEXT,
    token_hash BLOB
) STRICT;

-- Accounts added by command or in the panel.
CREATE TABLE accounts (
    name TEXT PRIMARY KEY COLLATE NOCASE,
    settings TEXT NOT NULL
) STRICT;

CREATE TABLE choices (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT;

CREATE TABLE secrets (
    name TEXT PRIMARY KEY,
    sealed BLOB NOT NULL
) STRICT;

CREATE TABLE writes (
    seq INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    agent TEXT NOT NULL,
    realm TEXT NOT NULL, -- every realm that it draws on, with commas between
    shelf TEXT, -- null for a device write
    sameness BLOB, -- equal for two mail or calendar writes that do the same
    ended INTEGER NOT NULL,
    receipt TEXT NOT NULL,
    approver TEXT,
    -- Set when the token is spent, so that a repeat finds the first receipt after a restart too.
    token_hash BLOB,
    requests BLOB,
    changed_at INTEGER NOT NULL -- Unix milliseconds
) STRICT;

CREATE TABLE audit (
    seq INTEGER PRIMARY KEY,
    at INTEGER NOT NULL, -- Unix milliseconds
    event TEXT NOT NULL,
    agent TEXT,
    approver TEXT,
    channel TEXT,
    write_id TEXT,
    realm TEXT,
    detail TEXT NOT NULL,
    mac BLOB NOT NULL,
    -- A refusal's count changes after the row is chained, so it has a seal of its own.
    count INTEGER,
    last_at INTEGER,
    tally_mac BLOB
) STRICT;

CREATE INDEX audit_refusals ON audit (at) WHERE count IS NOT NULL;

-- Both ends of the chain, sealed, so that rows cut from either end are noticed.
CREATE TABLE audit_head (
    only INTEGER PRIMARY KEY CHECK (only = 1),
    first_seq INTEGER NOT NULL,
    first_link BLOB NOT NULL,
    next_seq INTEGER NOT NULL,
    next_link BLOB NOT NULL,
    bytes INTEGER NOT NULL,
    seal BLOB NOT NULL
) STRICT;

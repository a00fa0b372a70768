-- +goose Up

-- Every movement of money. Rows are never changed or removed.
CREATE TABLE ledger_entries (
    id         TEXT PRIMARY KEY, -- a charge has its hold's id, so a retry cannot repeat it
    user_id    TEXT NOT NULL,
    key_id     TEXT NOT NULL,    -- empty for a credit
    request_id TEXT NOT NULL,    -- empty for a credit
    amount     BIGINT NOT NULL,  -- added to the balance: a charge is negative
    month      BIGINT NOT NULL,  -- in UTC, as 202601
    created_at BIGINT NOT NULL
);

-- The sum of each user's entries.
CREATE TABLE balances (
    user_id TEXT PRIMARY KEY,
    balance BIGINT NOT NULL
);

-- The sum of each key's charges in a month.
CREATE TABLE key_spend (
    month  BIGINT NOT NULL,
    key_id TEXT NOT NULL,
    spent  BIGINT NOT NULL,
    PRIMARY KEY (month, key_id)
);

-- Calls in flight. Empty on SQLite, whose one process keeps them in memory.
CREATE TABLE holds (
    id         TEXT PRIMARY KEY,
    user_id    TEXT NOT NULL,
    key_id     TEXT NOT NULL,
    request_id TEXT NOT NULL,
    amount     BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX holds_by_user ON holds (user_id);

-- What is left of the request log after its retention period.
CREATE TABLE usage_days (
    user_id       TEXT NOT NULL,
    day           BIGINT NOT NULL, -- in UTC, counted from 1970-01-01
    kind          TEXT NOT NULL,
    endpoint      TEXT NOT NULL,
    name          TEXT NOT NULL,
    requests      BIGINT NOT NULL,
    input_tokens  BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cached_tokens BIGINT NOT NULL,
    cost          BIGINT NOT NULL,
    PRIMARY KEY (user_id, day, kind, endpoint, name)
);

-- Finds the other rows of a tool loop. Plain calls have no tag and do not pay for it.
CREATE INDEX request_log_by_loop ON request_log (request_id) WHERE tag <> '';

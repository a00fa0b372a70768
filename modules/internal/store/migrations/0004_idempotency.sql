-- +goose Up

-- Runs claimed under an idempotency key, and other replies kept for a while.
CREATE TABLE stored_replies (
    id          TEXT PRIMARY KEY,
    user_id     TEXT NOT NULL,
    key_id      TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    run         TEXT NOT NULL,   -- who may write to this row
    lease_until BIGINT NOT NULL, -- 0 once the run has ended; one that stops renewing it is dead
    charged     BIGINT NOT NULL,
    bytes       BIGINT NOT NULL, -- what the row counts for in stored_bytes
    expires_at  BIGINT NOT NULL,
    reply       BYTEA            -- null while running, and for ever if the run died
);
CREATE INDEX stored_replies_by_expiry ON stored_replies (expires_at);
CREATE INDEX stored_replies_running ON stored_replies (lease_until) WHERE lease_until > 0;

-- The sum of each user's stored_replies.bytes.
CREATE TABLE stored_bytes (
    user_id TEXT PRIMARY KEY,
    bytes   BIGINT NOT NULL
);

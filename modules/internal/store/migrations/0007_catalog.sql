-- +goose Up
-- A receipt for each catalogue call that reached its upstream. It holds no arguments and no result.
CREATE TABLE catalog_calls (
    request_id  TEXT PRIMARY KEY,
    at          BIGINT NOT NULL,
    user_id     TEXT NOT NULL,
    key_id      TEXT NOT NULL,
    capability  TEXT NOT NULL,
    code        TEXT NOT NULL,
    items       BIGINT NOT NULL,
    cost        BIGINT NOT NULL,
    duration_ms BIGINT NOT NULL
);
CREATE INDEX catalog_calls_by_time ON catalog_calls (at);
CREATE INDEX catalog_calls_by_user ON catalog_calls (user_id, at);
CREATE INDEX catalog_calls_by_capability ON catalog_calls (capability, at);
CREATE INDEX catalog_failures_by_user ON catalog_calls (user_id, at) WHERE code <> 'ok';

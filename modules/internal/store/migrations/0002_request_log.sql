-- +goose Up
-- A row for each model call and each tool call. It never holds content.
CREATE TABLE request_log (
    request_id         TEXT NOT NULL,
    at                 BIGINT NOT NULL,
    user_id            TEXT NOT NULL, -- empty for a call with no key
    key_id             TEXT NOT NULL,
    kind               TEXT NOT NULL,
    endpoint           TEXT NOT NULL,
    name               TEXT NOT NULL,
    upstream           TEXT NOT NULL,
    tag                TEXT NOT NULL,
    round              BIGINT NOT NULL,
    status             TEXT NOT NULL,
    summary            TEXT NOT NULL,
    input_tokens       BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    cached_tokens      BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    estimated          BOOLEAN NOT NULL,
    cost               BIGINT NOT NULL,
    duration_ms        BIGINT NOT NULL
);
CREATE INDEX request_log_by_user ON request_log (user_id, at);

-- +goose Up
-- One row, which grows with every change that nodes must not miss.
CREATE TABLE revision (
    value BIGINT NOT NULL
);
INSERT INTO revision (value) VALUES (0);

CREATE TABLE secrets (
    name  TEXT PRIMARY KEY,
    value BYTEA NOT NULL
);

CREATE TABLE users (
    id              TEXT PRIMARY KEY,
    name            TEXT NOT NULL,
    folded_name     TEXT NOT NULL UNIQUE,
    password_hash   TEXT NOT NULL, -- empty where there is no password
    password_set_at BIGINT NOT NULL,
    owner           BOOLEAN NOT NULL,
    unlimited       BOOLEAN NOT NULL,
    disabled        BOOLEAN NOT NULL,
    created_at      BIGINT NOT NULL
);

CREATE TABLE teams (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    retrieval   TEXT NOT NULL,
    created_at  BIGINT NOT NULL
);

CREATE TABLE team_members (
    team_id TEXT NOT NULL REFERENCES teams (id),
    user_id TEXT NOT NULL REFERENCES users (id),
    PRIMARY KEY (user_id, team_id)
);

CREATE TABLE api_keys (
    id          TEXT PRIMARY KEY,
    secret_hash TEXT NOT NULL UNIQUE,
    user_id     TEXT NOT NULL REFERENCES users (id),
    team_id     TEXT NOT NULL, -- empty for a personal key
    name        TEXT NOT NULL,
    hint        TEXT NOT NULL,
    models      TEXT NOT NULL, -- one a line; empty allows all
    monthly_cap BIGINT,
    rate        TEXT NOT NULL,
    tool_rate   TEXT NOT NULL,
    created_at  BIGINT NOT NULL,
    expires_at  BIGINT NOT NULL, -- 0 for never
    revoked_at  BIGINT NOT NULL
);
CREATE INDEX api_keys_by_user ON api_keys (user_id, created_at);

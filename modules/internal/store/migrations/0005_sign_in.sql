-- +goose Up

-- password_set_at is the user's at sign-in, so a new password ends the session however it was set.
CREATE TABLE sessions (
    hash            TEXT PRIMARY KEY,
    user_id         TEXT NOT NULL REFERENCES users (id),
    password_set_at BIGINT NOT NULL,
    created_at      BIGINT NOT NULL,
    expires_at      BIGINT NOT NULL
);
CREATE INDEX sessions_by_user ON sessions (user_id, created_at);
CREATE INDEX sessions_by_expiry ON sessions (expires_at);

-- Names are hashed because people type passwords into the name field.
CREATE TABLE password_attempts (
    id         TEXT PRIMARY KEY,
    name_hash  TEXT NOT NULL,
    address    TEXT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX password_attempts_by_name ON password_attempts (name_hash);
CREATE INDEX password_attempts_by_address ON password_attempts (address);
CREATE INDEX password_attempts_by_expiry ON password_attempts (expires_at);

CREATE TABLE identities (
    issuer          TEXT NOT NULL,
    subject         TEXT NOT NULL,
    user_id         TEXT NOT NULL REFERENCES users (id),
    label           TEXT NOT NULL,
    starting_credit BIGINT NOT NULL, -- promised when the user joined with this identity
    created_at      BIGINT NOT NULL,
    PRIMARY KEY (issuer, subject),
    UNIQUE (user_id, issuer)
);

-- A visit to the identity provider that has not come back yet.
CREATE TABLE sso_attempts (
    state_hash   TEXT PRIMARY KEY,
    browser_hash TEXT NOT NULL,
    return_path  TEXT NOT NULL,
    link_user_id TEXT NOT NULL, -- empty for a sign-in
    expires_at   BIGINT NOT NULL
);
CREATE INDEX sso_attempts_by_expiry ON sso_attempts (expires_at);

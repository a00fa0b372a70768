-- +goose Up

-- A client that registered itself, or the last good copy of a metadata document.
CREATE TABLE oauth_clients (
	id          TEXT PRIMARY KEY,
	metadata    TEXT NOT NULL,
	secret_hash TEXT NOT NULL,
	saved_at    BIGINT NOT NULL,
	fresh_until BIGINT NOT NULL, -- documents only: when to fetch again
	approved    BOOLEAN NOT NULL,
	expires_at  BIGINT NOT NULL
);
CREATE INDEX oauth_clients_expiry ON oauth_clients (approved, expires_at);

-- One approval. Deleting the row ends every token that was issued under it.
CREATE TABLE oauth_grants (
	id             TEXT PRIMARY KEY,
	client_id      TEXT NOT NULL,
	client_name    TEXT NOT NULL,
	user_id        TEXT NOT NULL,
	key_id         TEXT NOT NULL,
	resource       TEXT NOT NULL,
	scope          TEXT NOT NULL,
	redirect_uri   TEXT NOT NULL,
	code_hash      TEXT NOT NULL,
	code_challenge TEXT NOT NULL,
	created_at     BIGINT NOT NULL,
	refreshed_at   BIGINT NOT NULL, -- 0 until the code is exchanged
	expires_at     BIGINT NOT NULL
);
CREATE INDEX oauth_grants_user ON oauth_grants (user_id);
CREATE INDEX oauth_grants_expiry ON oauth_grants (expires_at);

CREATE TABLE oauth_refresh_tokens (
	hash       TEXT PRIMARY KEY,
	grant_id   TEXT NOT NULL REFERENCES oauth_grants (id) ON DELETE CASCADE,
	retired_at BIGINT NOT NULL -- 0 while it works
);
CREATE INDEX oauth_refresh_tokens_grant ON oauth_refresh_tokens (grant_id);

CREATE TABLE oauth_signing_keys (
	id          TEXT PRIMARY KEY,
	private_key BYTEA NOT NULL,
	created_at  BIGINT NOT NULL,
	expires_at  BIGINT NOT NULL -- 0 while it signs
);

-- Client assertions that were already used.
CREATE TABLE oauth_assertions (
	hash       TEXT PRIMARY KEY,
	expires_at BIGINT NOT NULL
);

-- A session's cookie is not stored: `id` is a hash of it, and `token` is sealed with another.
CREATE TABLE sessions (
    id TEXT NOT NULL PRIMARY KEY,
    token BYTEA NOT NULL,
    expires_at BIGINT NOT NULL
);

-- These keep every page independent of the length of the history.
CREATE INDEX runs_by_repository ON runs (repository_id, id);
CREATE INDEX runs_by_state ON runs (repository_id, state, id, loop_id);
CREATE INDEX runs_tallied ON runs (loop_id, finished_at, state, cost) WHERE finished_at IS NOT NULL;
CREATE INDEX repositories_by_name ON repositories (lower(name));

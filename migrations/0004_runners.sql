-- People's own computers. A token is not stored: `token_hash` is a hash of it.
CREATE TABLE runners (
    id BIGINT NOT NULL PRIMARY KEY,
    -- Both in lower case.
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    token_hash TEXT NOT NULL UNIQUE,
    -- A JSON list of the ids of the repositories that it is offered to.
    repositories TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    seen_at BIGINT,
    UNIQUE (owner, name)
);

CREATE INDEX runs_for_runners ON runs (ready_at) WHERE runner IS NOT NULL AND ready_at IS NOT NULL;

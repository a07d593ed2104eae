-- What Loops writes to GitHub. Rows name a loop by its lower-case name, so that they outlive it.

-- One thing that is created at most once, and perhaps edited later. The row comes before the write.
CREATE TABLE writes (
    repository_id BIGINT NOT NULL,
    -- Also the hidden marker in its text.
    key TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    -- Somebody is writing it, or a write may still land, until then.
    held_until BIGINT,
    -- A request to create it may have been sent.
    in_doubt BOOLEAN NOT NULL DEFAULT FALSE,
    remote_id BIGINT,
    url TEXT,
    -- Of what was last written.
    digest TEXT,
    -- What its writer has to remember.
    memo TEXT,
    -- It belongs to the repository rather than to a run or a command, and is never purged.
    standing BOOLEAN NOT NULL DEFAULT FALSE,
    PRIMARY KEY (repository_id, key)
);
CREATE INDEX writes_by_age ON writes (created_at) WHERE NOT standing;

-- One output, counted against the daily caps before it is written.
CREATE TABLE reservations (
    repository_id BIGINT NOT NULL,
    key TEXT NOT NULL,
    loop_key TEXT NOT NULL,
    kind TEXT NOT NULL,
    at BIGINT NOT NULL,
    -- The run that is about to open this pull request, which counts as open meanwhile.
    opening_run BIGINT,
    PRIMARY KEY (repository_id, key)
);
CREATE INDEX reservations_by_time ON reservations (repository_id, at);

CREATE TABLE pull_requests (
    repository_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    loop_key TEXT NOT NULL,
    key TEXT NOT NULL,
    branch TEXT NOT NULL,
    url TEXT NOT NULL,
    fate TEXT NOT NULL,
    -- Loops itself is closing it, so that is no rejection.
    withdrawing BOOLEAN NOT NULL,
    patch_id TEXT NOT NULL,
    -- The title and the body as Loops last wrote them.
    title TEXT NOT NULL,
    body_digest TEXT NOT NULL,
    -- The key of the write that last changed it.
    written_by TEXT NOT NULL,
    opened_at BIGINT NOT NULL,
    closed_at BIGINT,
    feedback TEXT NOT NULL,
    -- When it was last updated on GitHub, as of reading `feedback`.
    feedback_as_of BIGINT,
    PRIMARY KEY (repository_id, number)
);
CREATE INDEX pull_requests_by_loop ON pull_requests (repository_id, loop_key, fate);

-- Commits with nobody else's work under them on their branch. Only these may be replaced.
CREATE TABLE own_commits (
    repository_id BIGINT NOT NULL,
    branch TEXT NOT NULL,
    sha TEXT NOT NULL,
    at BIGINT NOT NULL,
    PRIMARY KEY (repository_id, branch, sha)
);

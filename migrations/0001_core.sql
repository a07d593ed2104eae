-- The same text runs on SQLite and PostgreSQL. Times are Unix milliseconds, money is micro-dollars.

CREATE TABLE counters (
    name TEXT NOT NULL PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE installations (
    id BIGINT NOT NULL PRIMARY KEY,
    account TEXT NOT NULL,
    installer TEXT
);

CREATE TABLE repositories (
    id BIGINT NOT NULL PRIMARY KEY,
    installation_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    default_branch TEXT NOT NULL,
    privacy TEXT NOT NULL,
    unavailable TEXT,
    -- The last good .loops.yml, which is the one in force.
    file TEXT,
    file_problem TEXT,
    -- Tells whether the file on GitHub is the one that was last read.
    file_digest TEXT,
    -- The head of the default branch when the file was last read.
    read_at_commit TEXT,
    read_at BIGINT
);
CREATE INDEX repositories_by_installation ON repositories (installation_id);

CREATE TABLE loops (
    id BIGINT NOT NULL PRIMARY KEY,
    repository_id BIGINT NOT NULL,
    home_id BIGINT NOT NULL,
    key TEXT NOT NULL,
    definition TEXT NOT NULL,
    owner TEXT,
    pending TEXT,
    pause TEXT,
    notice TEXT,
    next_due BIGINT,
    last_due BIGINT,
    failures BIGINT NOT NULL DEFAULT 0,
    runs_started BIGINT NOT NULL DEFAULT 0,
    last_commit TEXT,
    last_time BIGINT,
    created_at BIGINT NOT NULL,
    removed_at BIGINT,
    UNIQUE (repository_id, key)
);
CREATE INDEX loops_by_due ON loops (next_due) WHERE next_due IS NOT NULL;
CREATE INDEX loops_by_home ON loops (home_id);

CREATE TABLE memories (
    loop_id BIGINT NOT NULL PRIMARY KEY REFERENCES loops (id) ON DELETE CASCADE,
    notes TEXT NOT NULL DEFAULT '',
    requirements TEXT,
    -- The prompt that the requirements were derived from.
    prompt TEXT
);

-- Whether an issue fitted an `issue.matches` loop when last seen.
CREATE TABLE matches (
    loop_id BIGINT NOT NULL REFERENCES loops (id) ON DELETE CASCADE,
    issue BIGINT NOT NULL,
    fits BOOLEAN NOT NULL,
    as_of BIGINT NOT NULL,
    PRIMARY KEY (loop_id, issue)
);

CREATE TABLE runs (
    id BIGINT NOT NULL PRIMARY KEY,
    loop_id BIGINT NOT NULL REFERENCES loops (id) ON DELETE CASCADE,
    repository_id BIGINT NOT NULL,
    installation_id BIGINT NOT NULL,
    key TEXT NOT NULL,
    lane TEXT NOT NULL,
    origin TEXT NOT NULL,
    actor TEXT,
    asked TEXT,
    runner TEXT,
    state TEXT NOT NULL,
    reason TEXT,
    permissions TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    due_at BIGINT,
    -- When a worker should next look at it; NULL while one holds it, and once it has ended.
    ready_at BIGINT,
    started_at BIGINT,
    finished_at BIGINT,
    attempt BIGINT NOT NULL DEFAULT 0,
    lease_until BIGINT,
    deaths BIGINT NOT NULL DEFAULT 0,
    retries BIGINT NOT NULL DEFAULT 0,
    stage TEXT,
    commit_sha TEXT,
    announce BOOLEAN NOT NULL DEFAULT FALSE,
    acted BOOLEAN NOT NULL DEFAULT FALSE,
    proposed BOOLEAN NOT NULL DEFAULT FALSE,
    cancelled_by TEXT,
    cost BIGINT NOT NULL DEFAULT 0,
    in_flight BIGINT NOT NULL DEFAULT 0,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0,
    definition TEXT NOT NULL,
    request TEXT NOT NULL,
    report TEXT NOT NULL DEFAULT '',
    published TEXT,
    UNIQUE (loop_id, key)
);
CREATE INDEX runs_by_loop ON runs (loop_id, id);
CREATE INDEX runs_by_lane ON runs (loop_id, lane, id) WHERE lane <> '';
CREATE INDEX runs_unfinished ON runs (loop_id, lane) WHERE finished_at IS NULL;
CREATE INDEX runs_ready ON runs (ready_at) WHERE ready_at IS NOT NULL;
CREATE INDEX runs_leased ON runs (lease_until) WHERE lease_until IS NOT NULL;
CREATE INDEX runs_by_asked ON runs (asked) WHERE asked IS NOT NULL;
CREATE INDEX runs_by_finish ON runs (finished_at) WHERE finished_at IS NOT NULL;

CREATE TABLE steps (
    run_id BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    number BIGINT NOT NULL,
    at BIGINT NOT NULL,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    detail TEXT NOT NULL,
    PRIMARY KEY (run_id, number)
);

CREATE TABLE proposals (
    run_id BIGINT NOT NULL PRIMARY KEY REFERENCES runs (id) ON DELETE CASCADE,
    proposal TEXT NOT NULL,
    patch TEXT NOT NULL,
    pack BYTEA NOT NULL
);

CREATE TABLE approvals (
    id BIGINT NOT NULL PRIMARY KEY,
    run_id BIGINT NOT NULL REFERENCES runs (id) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    summary TEXT NOT NULL,
    detail TEXT NOT NULL,
    state TEXT NOT NULL,
    decided_by TEXT,
    why TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT NOT NULL
);
CREATE INDEX approvals_by_run ON approvals (run_id);
CREATE INDEX approvals_pending ON approvals (expires_at) WHERE state = 'pending';

-- Money held or spent. It outlives runs and loops, so that removing a loop refills no budget.
CREATE TABLE spend (
    id TEXT NOT NULL PRIMARY KEY,
    installation_id BIGINT NOT NULL,
    repository_id BIGINT NOT NULL,
    loop_key TEXT NOT NULL,
    amount BIGINT NOT NULL,
    held BOOLEAN NOT NULL,
    -- When it was settled, or first held.
    at BIGINT NOT NULL
);
CREATE INDEX spend_by_loop ON spend (repository_id, loop_key, at);
CREATE INDEX spend_by_installation ON spend (installation_id, at);
CREATE INDEX spend_held ON spend (installation_id) WHERE held;

CREATE TABLE deliveries (
    id TEXT NOT NULL PRIMARY KEY,
    number BIGINT NOT NULL,
    installation_id BIGINT NOT NULL,
    lane TEXT NOT NULL,
    -- It may change which events are wanted.
    reconfigures BOOLEAN NOT NULL,
    payload TEXT NOT NULL,
    received_at BIGINT NOT NULL,
    -- NULL once it is handled or set aside.
    ready_at BIGINT,
    lease_until BIGINT,
    attempts BIGINT NOT NULL DEFAULT 0,
    problem TEXT
);
CREATE INDEX deliveries_open ON deliveries (lane, number) WHERE ready_at IS NOT NULL;
CREATE INDEX deliveries_leased ON deliveries (lane) WHERE lease_until IS NOT NULL;
CREATE INDEX deliveries_reconfiguring ON deliveries (installation_id) WHERE reconfigures AND ready_at IS NOT NULL;

-- Work that may be asked for many times and is done once, on one node.
CREATE TABLE chores (
    kind TEXT NOT NULL,
    target BIGINT NOT NULL,
    due_at BIGINT NOT NULL,
    version BIGINT NOT NULL,
    lease_until BIGINT,
    attempts BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (kind, target)
);
CREATE INDEX chores_by_due ON chores (due_at);

timezone: Europe/Berlin
x-node: &node
  setup: npm ci
  cache: [node_modules/, ~/.npm]
defaults:
  agent: claude-code
  budget: { run: 2, month: 40 }
loops:
  everything:
    <<: *node
    description: Uses every key
    enabled: true
    schedule: [every weekday at 9am, "0 6 * * 0"]
    timezone: America/New_York
    starts: 2027-01-01
    expires: 2099-12-31
    max-runs: 100
    on: [pr.opened, dispatch.standup]
    if: label:"good first issue",bug -is:draft
    outsiders: true
    trust: ["dependabot[bot]", loops]
    overlap: allow
    precheck: test -f package.json
    prompt: |
      Remove one stale flag.
      Leave the rest.
    agent: codex
    model: openai/gpt-5
    effort: high
    constraints: Never touch the tests.
    context: [docs/**, loop:format, run:12]
    memory: false
    services:
      db: { run: postgres, ready: pg_isready }
    env: { NODE_VERSION: 22.10, CI: true, EMPTY: "" }
    secrets: NPM_TOKEN
    verify: [npm test, npm run lint]
    requirements: auto
    repairs: 0
    permissions: ask
    budget: { week: $12.50 }
    timeout: 90s
    report: public
    network: ["*.example.com", example.org:8443]
    mcp: [tracker]
    outputs:
      pull-requests:
        per-run: 2
        per-day: 4
        open: 6
        draft: false
        base: develop
        labels: cleanup
        reviewers: ["@writer", "@acme/core"]
        paths: [src/**]
        single: true
      commits: { paths: docs/ }
      comments: { other-issues: true }
      issues: { labels: [report], assignees: writer, close-older: true }
      issue-edits: { fields: [labels, status] }
      reviews: { max-comments: 3 }
      messages: { to: team-chat }
    owner: "@acme/core"
    managed-by: owner
    runs-on: laptop
    repos: { each: ["api-*", "!api-legacy"] }

  format:
    run: cargo fmt

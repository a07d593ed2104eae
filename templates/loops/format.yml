# category: engineering
loops:
  format:
    description: Format the code
    schedule: every Monday at 5am
    # Put your own formatter here. It needs no model, and keeps one pull request up to date.
    run: |
      if [ -f Cargo.toml ]; then cargo fmt --all; fi
      if [ -f go.mod ]; then gofmt -w .; fi
    timeout: 10m
    mcp: none
    outputs: { pull-requests: { per-day: 1, open: 1 } }

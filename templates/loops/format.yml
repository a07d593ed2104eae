# category: engineering
loops:
  format:
    description: Keep one pull request open with what the formatter would change; needs no model
    schedule: every Monday at 5am
    # Put your own formatter here. When it changes nothing, Loops does nothing.
    run: |
      if [ -f Cargo.toml ]; then cargo fmt --all; fi
      if [ -f go.mod ]; then gofmt -w .; fi
    timeout: 10m
    mcp: none
    outputs: { pull-requests: { per-day: 1, open: 1 } }

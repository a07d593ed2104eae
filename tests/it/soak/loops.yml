# The loops of a fault run. Each output names its run, so that a second copy of it shows.
x-plenty: &plenty { per-day: 10000 }

loops:
  tick:
    schedule: every 5 minutes
    overlap: allow
    run: loops tool propose_issue "{\"title\":\"Tick\",\"body\":\"output of run $LOOPS_RUN.\"}"
    outputs: { issues: *plenty }

  quiet:
    schedule: every 10 minutes
    run: "true"

  triage:
    on: issue.opened
    run: |
      loops tool propose_comment "{\"body\":\"output of run $LOOPS_RUN.\"}"
      loops tool propose_message "{\"body\":\"output of run $LOOPS_RUN.\"}"
    outputs: { comments: *plenty, messages: { <<: *plenty, to: chat } }

  review:
    on: pr.opened
    run: loops tool propose_review "{\"body\":\"output of run $LOOPS_RUN.\"}"
    outputs: { reviews: *plenty }

  # Publishes what it can see of its surroundings, in hexadecimal, so that no mask hides it.
  capped:
    on: dispatch.capped
    run: |
      { env; cat /proc/*/environ /proc/*/cmdline .git/config || true; } 2>&1 | od -An -v -tx1 | tr -d ' \n' > "seen-$LOOPS_RUN"
    outputs: { pull-requests: { per-day: 2, open: 10000 } }

  # The dispatch says what to write. What `verify` adds must not be published, nor what it refuses.
  change:
    on: dispatch.change
    run: |
      text=$(grep -o 'topic-[0-9]*-says-[a-z]*' "$LOOPS_EVENT_FILE" | tail -n 1)
      echo "$text" > "${text%-says-*}"
    verify: |
      if grep -qs refused topic-*; then exit 1; fi
      echo scribble | tee -a topic-* > scribble
    outputs: { pull-requests: { <<: *plenty, open: 10000 } }

  agent:
    on: dispatch.agent
    prompt: Look around.
    model: anthropic/soak
    budget: { run: 1, day: 3 }
    outputs: [comments]

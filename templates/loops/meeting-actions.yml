# category: meetings
loops:
  meeting-actions:
    description: Turn the notes that a meeting tool sends into issues
    # Send a repository_dispatch of type "meeting", with an id and the notes in client_payload.
    on: dispatch.meeting
    precheck: grep -qiE '"(notes|transcript|summary)"' "$LOOPS_EVENT_FILE"
    prompt: |
      The event holds the notes or the transcript of a meeting. Find the tasks for this repository
      that somebody agreed to do. An idea that was only floated is not a task.

      Search for an issue about each. If there is one, comment with what the meeting decided. If not,
      open one that makes sense to somebody who was not there: what, why, and by when if that was
      said. Assign it only if the notes name a person whose GitHub login you are sure of.

      Quote no conversation, and leave out anything about customers, money or people. If nothing was
      agreed, do nothing.
    budget: { run: 1.5, day: 6 }
    timeout: 15m
    # Meetings are private and issues may not be, so a person approves what is posted.
    permissions: ask
    mcp: none
    outputs:
      issues: { per-run: 8, per-day: 16 }
      comments: { per-run: 5, per-day: 10 }

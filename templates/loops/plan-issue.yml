# category: planning
loops:
  plan-issue:
    description: Write an implementation plan for an issue labelled "needs-plan"
    on: issue.matches
    if: label:needs-plan is:open
    prompt: |
      Write the plan that you would want before starting on this issue. Read the whole discussion
      and the code that it touches first.

      In one comment of under 400 words give the approach and why it beats the obvious alternative,
      the files and functions to change in order, how to test it, and what could break for users.
      End with the decisions that only a maintainer can make, each with your recommendation.

      If the goal is too unclear to plan, ask the questions that would settle it and stop there.
      If the discussion already holds an agreed plan, do nothing.
    budget: { run: 2, day: 10 }
    timeout: 20m
    mcp: none
    outputs: { comments: { per-day: 10 } }

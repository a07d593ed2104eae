# category: triage
loops:
  answer-questions:
    description: Answer an issue labelled "question" from the docs and the code
    on: issue.matches
    if: label:question is:open
    prompt: |
      Answer this question from what the repository itself says. Look in the documentation and in
      earlier issues, then confirm it in the code, which wins where they differ.

      Give the answer first, then the smallest example that works, then links to the files that you
      relied on. If the documentation was wrong or silent, say so in a last line.

      Do nothing if a maintainer has answered, if it is about plans or dates, or if you would have
      to guess.
    budget: { run: 1, day: 5 }
    timeout: 15m
    mcp: none
    outputs: { comments: { per-day: 10 } }

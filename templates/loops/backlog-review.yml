# category: planning
loops:
  backlog-review:
    description: Suggest each month what to do next, to merge and to drop from the backlog
    schedule: first Monday of every month at 9am
    prompt: |
      Go through the open issues for a maintainer who has fifteen minutes. Open one issue, "Backlog
      review" with the month, with three lists of at most five items each:

      - Do next: most harm or demand for the least work. Give the evidence.
      - Merge: issues that ask for the same thing, and which one to keep.
      - Drop: overtaken by later changes, or outside what the project is for.

      Give each item a link and one sentence. These are suggestions, so change no issue. Do not
      repeat one that the maintainers turned down last time. With under ten open issues, do nothing.
    budget: 3
    mcp: none
    outputs: { issues: { per-day: 1, close-older: true } }

# category: engineering
loops:
  add-tests:
    description: Add tests for one piece of behaviour that matters and has none
    schedule: every Tuesday at 6am
    prompt: |
      Find one piece of behaviour that would hurt if it broke and that no test covers. Recent bug
      fixes without a test, error paths and edge cases of parsing are good places to look.

      Add a few tests for it, in the style and the place of the existing ones. Test what a caller
      sees, with no network, sleeping or dependence on the date. Prove each test: break the code on
      purpose, watch it fail, and put the code back.

      Change nothing but tests. If you find a real bug, do not write a test that blesses it: describe
      it in your report. If nothing worth a reviewer's time is untested, do nothing.
    requirements:
      - Only tests and their data were changed.
      - Each new test asserts something about the behaviour of the code.
    budget: { run: 4, month: 20 }
    mcp: none
    outputs: { pull-requests: { per-day: 1, open: 2 } }

# category: engineering
loops:
  dead-links:
    description: Repair links in the documentation that lead nowhere
    schedule: monthly on the 22nd at 6am
    precheck: git grep -lIE '\]\(|https?://' -- '*.md' '*.mdx' '*.rst' | sed -n 1,200p
    prompt: |
      The precheck lists the pages that have links. Check the links with a script: relative ones and
      their anchors against the files here, and public web addresses with `curl`, a few at a time.
      Skip examples, placeholders and local addresses.

      A link is dead if its file or heading is gone, or if it answers 404 or 410 twice. A timeout, 401,
      403, 429 or 5xx proves nothing. Point each dead link to where the same content lives now, and
      open the new address to be sure. Where you find none, leave the link and list it in your report.

      Change nothing but links. If none is dead, do nothing.
    # Links lead anywhere. List the hosts instead if this repository is private.
    network: all
    budget: 2
    mcp: none
    outputs:
      pull-requests: { per-day: 1, open: 1, paths: ["**/*.md", "**/*.mdx", "**/*.rst"] }

# category: engineering
loops:
  dependency-update:
    description: Update one dependency a week, and adapt the code to it
    schedule: every Monday at 6am
    precheck: git ls-files | grep -E '(^|/)(Cargo\.toml|package\.json|pyproject\.toml|requirements[^/]*\.txt|go\.mod)$'
    prompt: |
      The precheck lists this project's manifests. Ask the package manager what is out of date, and
      pick one direct dependency: one with a known vulnerability first, else the one furthest behind.
      Pass over pre-releases, versions less than a week old, versions that a comment pins on purpose,
      and any dependency with an update already open.

      Update it with the package manager, never by editing a lock file, and move other packages only
      as far as it requires. Read its changelog, adapt the code, and run the tests. In the pull
      request give both versions and the changes that affect this project.

      If everything is current, do nothing. If an update needs a redesign, remember that, and pick another.
    # Keep the registries that you use.
    network:
      - index.crates.io
      - static.crates.io
      - registry.npmjs.org
      - registry.yarnpkg.com
      - pypi.org
      - files.pythonhosted.org
      - proxy.golang.org
      - sum.golang.org
    budget: { run: 4, month: 20 }
    timeout: 45m
    mcp: none
    outputs: { pull-requests: { per-day: 1, open: 3 } }

# Save as .github/workflows/performance.yml, and put pybpfprof's repository and a commit of it in place of OWNER and REF.
name: Performance
on: pull_request

permissions:
  contents: read

jobs:
  compare:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          path: head
      # The commit above is the pull request merged into this one.
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"

      - name: Give both sides the same tests, and each its own virtualenv
        run: |
          rm -rf base/tests/performance
          mkdir -p base/tests
          cp -r head/tests/performance base/tests/
          for side in base head; do
            python -m venv "$side/.venv"
            "$side/.venv/bin/pip" install --editable "./$side" pytest
          done

      - uses: OWNER/pybpfprof@REF
        with:
          base: cd base && .venv/bin/pytest -q tests/performance
          head: cd head && .venv/bin/pytest -q tests/performance
          fail-above: 5%
          max-time: 3m

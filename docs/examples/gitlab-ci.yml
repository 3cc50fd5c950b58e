# Add to .gitlab-ci.yml. The job loads BPF programs, so it needs a privileged Docker runner.
# Set PYBPFPROF_URL to where you keep a built pybpfprof.
performance:
  image: python:3.13
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - curl --fail --location --output /usr/local/bin/pybpfprof "$PYBPFPROF_URL"
    - chmod +x /usr/local/bin/pybpfprof
    - git fetch --depth 1 origin "$CI_MERGE_REQUEST_DIFF_BASE_SHA"
    - mkdir /tmp/base /tmp/head
    - git archive "$CI_MERGE_REQUEST_DIFF_BASE_SHA" | tar -x -C /tmp/base
    - git archive HEAD | tar -x -C /tmp/head
    - rm -rf /tmp/base/tests/performance && mkdir -p /tmp/base/tests && cp -r tests/performance /tmp/base/tests/
    - |
      for side in /tmp/base /tmp/head; do
        python -m venv "$side/.venv"
        "$side/.venv/bin/pip" install --editable "$side" pytest
      done
    - >-
      pybpfprof compare --fail-above 5% --max-time 3m
      --base 'cd /tmp/base && .venv/bin/pytest -q tests/performance'
      --head 'cd /tmp/head && .venv/bin/pytest -q tests/performance'
      -o performance.xml -o performance.html
  artifacts:
    when: always
    expose_as: Performance
    paths:
      - performance.html
    reports:
      junit: performance.xml

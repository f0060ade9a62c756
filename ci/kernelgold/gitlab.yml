# Include this file from .gitlab-ci.yml. A scheduled pipeline runs the nightly jobs, unless it sets
# KERNELGOLD_GOLDENS to `check` or `update`.

kernelgold-compare:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  variables:
    GIT_DEPTH: "0"
  script:
    - ci/kernelgold/prepare
    # The first variable is set only in a merged results pipeline.
    - ci/kernelgold/pull-request "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
  artifacts:
    when: always
    expose_as: kernelgold comparison
    paths: [kernelgold-out/pull-request/]

kernelgold-shard:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $KERNELGOLD_GOLDENS == null
  parallel: 2
  script:
    - ci/kernelgold/prepare
    - ci/kernelgold/shard "${CI_NODE_INDEX:-1}/$CI_NODE_TOTAL"
  artifacts:
    when: always
    expire_in: 14 days
    paths: [kernelgold-out/nightly/]
    reports:
      junit: kernelgold-out/nightly/shard-*/junit.xml

kernelgold-merge:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $KERNELGOLD_GOLDENS == null
      when: always
  needs: [kernelgold-shard]
  # Runs are serialized, because each appends to the history that the previous one stored.
  resource_group: kernelgold-history
  script:
    - ci/kernelgold/prepare --without-engines
    - ci/kernelgold/history.py fetch kernelgold-out/history.sqlite
    # A failed run is stored too, because the next run confirms or clears its regressions.
    - ci/kernelgold/merge --history kernelgold-out/history.sqlite || status=$?
    - ci/kernelgold/history.py store kernelgold-out/history.sqlite
    - exit "${status:-0}"
  artifacts:
    when: always
    paths: [kernelgold-out/nightly/report/]

# Opt-in, because it replaces the project's Pages site.
kernelgold-publish:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" && $KERNELGOLD_GOLDENS == null && $KERNELGOLD_PAGES == "true"
      when: always
  needs: [kernelgold-merge]
  pages: true
  script:
    - rm -rf public
    - mv kernelgold-out/nightly/report public
  artifacts:
    paths: [public]

kernelgold-goldens:
  rules:
    - if: $KERNELGOLD_GOLDENS
  script:
    - ci/kernelgold/prepare --without-engines
    - ci/kernelgold/regenerate "$KERNELGOLD_GOLDENS"
  artifacts:
    paths: [kernelgold-out/goldens.patch]

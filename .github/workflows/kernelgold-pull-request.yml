name: kernelgold pull request

on: pull_request

permissions:
  contents: read

concurrency:
  group: kernelgold-${{ github.ref }}
  cancel-in-progress: true

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      # HEAD is the pull request merged into its target, so HEAD^1 is the target.
      - uses: actions/checkout@v6
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: ci/kernelgold/prepare
      - run: ci/kernelgold/pull-request HEAD^1
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: kernelgold-comparison
          path: kernelgold-out/pull-request
          overwrite: true

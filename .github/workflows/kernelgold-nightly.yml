name: kernelgold nightly

on:
  schedule:
    - cron: "23 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Runs are serialized, because each appends to the history that the previous one stored.
concurrency: kernelgold-nightly

jobs:
  shard:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        index: [1, 2]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: ci/kernelgold/prepare
      - run: ci/kernelgold/shard ${{ matrix.index }}/${{ strategy.job-total }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: kernelgold-shard-${{ matrix.index }}
          path: kernelgold-out/nightly
          retention-days: 14
          overwrite: true

  merge:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      actions: read
    outputs:
      page: ${{ steps.page.outcome }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: ci/kernelgold/prepare --without-engines
      - uses: actions/download-artifact@v7
        with:
          pattern: kernelgold-shard-*
          merge-multiple: true
          path: kernelgold-out/nightly
      - id: history
        run: ci/kernelgold/history.py fetch kernelgold-out/history.sqlite
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - run: ci/kernelgold/merge --history kernelgold-out/history.sqlite
      # A failed run is stored too, because the next run confirms or clears its regressions.
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        with:
          name: kernelgold-history
          path: kernelgold-out/history.sqlite
          overwrite: true
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: kernelgold-report
          path: kernelgold-out/nightly/report
          overwrite: true
      # Opt-in, because a Pages site is public even if its repository is private.
      - id: page
        uses: actions/upload-pages-artifact@v4
        if: ${{ !cancelled() && vars.KERNELGOLD_PAGES == 'true' }}
        with:
          path: kernelgold-out/nightly/report

  publish:
    needs: merge
    if: ${{ !cancelled() && needs.merge.outputs.page == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4

name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  no-gpu:
    runs-on: ubuntu-latest
    # Debian 12 has the Intel driver that `intel-sim` is known to work with.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          # The API is compared with that of the released commit.
          fetch-depth: 0
      # The checkout belongs to another user than the container's.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run
      - name: Build the bundle for the GPU runner
        if: vars.GPU_RUNNER != '' && github.event_name == 'push'
        # An artifact loses its files' modes, and an archive keeps them.
        run: cargo xtask hw-test --bundle target/bundle && tar -czf bundle.tar.gz -C target bundle
      - uses: actions/upload-artifact@v4
        if: vars.GPU_RUNNER != '' && github.event_name == 'push'
        with:
          name: bundle
          path: bundle.tar.gz

  # Set the repository variable GPU_RUNNER to the label of a runner with an Intel or NVIDIA GPU.
  # Pull requests never reach that runner, since they can run any code.
  gpu:
    if: vars.GPU_RUNNER != '' && github.event_name == 'push'
    needs: no-gpu
    runs-on: ${{ vars.GPU_RUNNER }}
    timeout-minutes: 30
    # Benchmarks need the GPU to themselves.
    concurrency: gpu
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: bundle
      - run: rm -rf bundle baseline.json bench.json bench.svg && tar -xzf bundle.tar.gz
      - run: bundle/run test
      # Restores the results of the last run that passed, and saves these if this one does.
      - uses: actions/cache@v4
        with:
          path: bench.json
          key: bench-${{ vars.GPU_RUNNER }}-${{ github.run_id }}
          restore-keys: bench-${{ vars.GPU_RUNNER }}-
      - name: Benchmarks
        run: |
          if [ -f bench.json ]; then mv bench.json baseline.json && set -- --baseline baseline.json; fi
          bundle/run bench --out bench.json --plot bench.svg "$@"
      # The figures matter most when a regression has failed the job.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: benchmarks
          if-no-files-found: ignore
          path: |
            baseline.json
            bench.json
            bench.svg

name: checks
on:
  pull_request:
  push:
    branches: [main]

permissions: { contents: read }

concurrency:
  group: checks-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    name: ${{ matrix.part }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    # The guest borrows the machine's /usr, and Ubuntu has Chromium only as a snap, so the checks run on Debian 12.
    # The deployment tests make namespaces with bubblewrap, which an unprivileged container may not do.
    container:
      image: debian:12
      options: --privileged --init
    strategy:
      fail-fast: false
      matrix:
        part: [lint, quick, slow, services, browser, guest]
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git python3-venv
      - uses: actions/checkout@v4
        with: { fetch-depth: 0, persist-credentials: false }
      - run: git config --global --add safe.directory '*'
      - name: Keep the downloaded kernels, servers and Python packages
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/backtrail
            ~/.cache/uv
          key: ${{ matrix.part }}-${{ hashFiles('tools/constraints.txt', 'tools/services/**', 'tools/guest.d/**') }}
      - name: Install micromamba, which fetches the Kubernetes and S3 servers
        if: matrix.part == 'services' || matrix.part == 'guest'
        uses: mamba-org/setup-micromamba@v2
        with: { micromamba-binary-path: /usr/local/bin/micromamba, init-shell: none }
      - run: tools/test --${{ matrix.part }}

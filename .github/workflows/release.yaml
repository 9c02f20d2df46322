# A tag such as v0.2.0 makes a draft release. A run by hand only checks and builds, and keeps the archives as artifacts.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:
permissions:
  contents: read
defaults:
  run:
    shell: bash
jobs:
  check:
    uses: ./.github/workflows/ci.yaml

  build:
    needs: check
    strategy:
      fail-fast: false
      matrix:
        # The binary holds V8's compiled code, so each is built on its own system.
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    steps:
      - name: Keep line endings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 22
          package-manager-cache: false
      - run: npm ci --ignore-scripts
      - run: npm run archives
      - name: Run what was packed
        run: |
          mkdir unpacked
          tar -xzf dist/release/keelson-*.tar.gz -C unpacked
          unpacked/kubectl-keelson check examples/crossplane/release.yaml
          version=$(unpacked/keelson --version)
          if [ "$GITHUB_REF_TYPE" = tag ] && [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, but package.json has $version."
            exit 1
          fi
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/release/
          if-no-files-found: error

  publish:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          path: built
      - name: Join and verify the checksums
        run: |
          mkdir release
          mv built/*/*.tar.gz built/*/*.tgz release/
          sort -k 2 built/*/SHA256SUMS > release/SHA256SUMS
          cd release
          sha256sum --check --strict SHA256SUMS
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" release/* --draft --verify-tag --generate-notes

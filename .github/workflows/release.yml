# Pushing the tag vX.Y.Z publishes the files that action/download looks for.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The oldest runners, so that the program finds its C library on newer systems too.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Build
        run: GITHUB_ACTION_PATH=$PWD PROGRAM=$PWD/loops action/build
      - name: Check that the tag is the program's version
        run: test "$(./loops --version)" = "loops ${GITHUB_REF_NAME#v}"
      - run: tar --create --gzip --file "loops-$(uname -m)-unknown-linux-gnu.tar.gz" loops LICENSE
      - uses: actions/upload-artifact@v5
        with:
          name: ${{ matrix.runner }}
          path: loops-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          echo "$GITHUB_SHA" >COMMIT
          sha256sum loops-*.tar.gz >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes loops-*.tar.gz SHA256SUMS COMMIT

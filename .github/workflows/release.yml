name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag is the crate's version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - name: Build the image, and take the binary from it
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build --tag "reseat:$version" .
          docker run --rm --read-only "reseat:$version" --help
          mkdir dist
          docker save "reseat:$version" | gzip >"dist/reseat-$version-image-$ARCH.tar.gz"
          docker cp "$(docker create "reseat:$version"):/bin/reseat" reseat
          tar -czf "dist/reseat-$version-linux-$ARCH.tar.gz" reseat LICENSE
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: dist

  release:
    needs: [ci, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: helm package charts/reseat --destination dist
      - run: sha256sum -- * >../SHA256SUMS
        working-directory: dist
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/* deploy/*.yaml SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}

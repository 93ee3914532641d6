name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    # .ci/run installs Debian's packages, so it runs on Debian, as root.
    container: rust:1.95-bookworm
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: rustup component add clippy rustfmt
      # The checkout belongs to the runner's user, not the container's.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run

  image:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag reseat .
      - run: docker run --rm --read-only --entrypoint /bin/descheduler reseat --help
      - uses: azure/setup-helm@v4
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - name: Run the end-to-end test on kind
        run: |
          echo '{kind: Cluster, apiVersion: kind.x-k8s.io/v1alpha4, nodes: [{role: control-plane}, {role: worker}, {role: worker}, {role: worker}]}' |
            kind create cluster --config - --kubeconfig "$RUNNER_TEMP/kubeconfig" --wait 3m
          docker tag reseat reseat:test
          kind load docker-image reseat:test
          docker cp "$(docker create reseat):/bin/reseat" "$RUNNER_TEMP/reseat"
          PATH=$RUNNER_TEMP:$PATH tests/end-to-end "$RUNNER_TEMP/kubeconfig" reseat:test

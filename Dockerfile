FROM rust:1.95-bookworm AS build
ARG TARGETARCH
WORKDIR /src
COPY . .
# The mounts keep downloaded and compiled dependencies from one build to the next.
RUN --mount=type=cache,id=reseat-registry-$TARGETARCH,target=/usr/local/cargo/registry,sharing=locked \
    --mount=type=cache,id=reseat-target-$TARGETARCH,target=/src/target,sharing=locked \
    cargo build --profile dist --locked && deploy/rootfs.sh target/dist/reseat /rootfs

FROM scratch
COPY --from=build /rootfs /
# Numeric, so that the kubelet can check runAsNonRoot.
USER 1000:1000
EXPOSE 10258
ENTRYPOINT ["/bin/reseat"]

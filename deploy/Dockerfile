# From the repository's root: docker build -f deploy/Dockerfile -t salve:0.1.1 .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p salve

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /src/target/release/salve /usr/local/bin/salve
# A number, so that Kubernetes can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/salve"]

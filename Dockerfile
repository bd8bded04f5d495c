FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked -p bydawn

FROM debian:bookworm-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home bydawn && install -d -o bydawn /jobs
COPY --from=build /src/target/release/bydawn /usr/local/bin/
USER bydawn
# Jobs, and their state in .bydawn.
WORKDIR /jobs
ENTRYPOINT ["bydawn"]
CMD ["--help"]

FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked

FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends bubblewrap ca-certificates curl git jq libssl3 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home loops \
    && install -d -o loops -m 0700 /data
COPY --from=build /source/target/release/loops /usr/local/bin/loops
USER loops
ENV LOOPS_DATA_DIR=/data LOOPS_LISTEN=0.0.0.0:3000
VOLUME /data
EXPOSE 3000
HEALTHCHECK CMD ["curl", "--fail", "--silent", "http://127.0.0.1:3000/readyz"]
ENTRYPOINT ["loops"]
CMD ["serve"]

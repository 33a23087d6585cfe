FROM node:22-bookworm-slim AS node

FROM rust:1.95-bookworm AS build
# The build script makes the dashboard with Node.
COPY --from=node /usr/local /opt/node
ENV PATH=/opt/node/bin:$PATH
WORKDIR /source
COPY . .
RUN cargo build --release --locked --package sexton

# Not a bare image: steps need a shell.
FROM debian:bookworm-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl openssh-client tini tzdata \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home sexton \
    && install -d -o sexton -g sexton -m 0711 /data
COPY --from=build /source/target/release/sexton /usr/local/bin/
COPY LICENSE crates/sexton-time/data/NOTICE crates/sexton-steps/data/prices.LICENSE /usr/share/doc/sexton/
USER 10001
WORKDIR /home/sexton
# A container ends with its server, so a server that is stopping must wait for its commands.
ENV SEXTON_DATA=/data SEXTON_LISTEN=0.0.0.0:7370 SEXTON_OUTLIVE=false
VOLUME /data
EXPOSE 7370
HEALTHCHECK CMD ["curl", "--fail", "--silent", "--noproxy", "*", "http://127.0.0.1:7370/healthz"]
ENTRYPOINT ["tini", "--", "sexton"]
CMD ["serve"]

# From the top of the repository: docker build --file docker/Dockerfile --tag stackwell .

FROM debian:12-slim AS build
WORKDIR /src
COPY deploy/install-packages deploy/packages.txt deploy/
RUN deploy/install-packages build ui
COPY . .
RUN make deb

FROM debian:12-slim
# The package brings the libraries that it needs. The user's number is fixed, for volumes and for runAsNonRoot.
# hadolint ignore=DL3008
RUN --mount=type=bind,from=build,source=/src/build/dist,target=/mnt \
    useradd --uid 10001 --user-group --no-log-init --home-dir /var/lib/stackwell --shell /usr/sbin/nologin stackwell \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /mnt/stackwell_*.deb \
    && rm -rf /var/lib/apt/lists/*
USER 10001:10001
# At this address it starts only with --tokens or --allow-anonymous.
ENV STACKWELL_LISTEN=0.0.0.0:4040 STACKWELL_DATA=/var/lib/stackwell
VOLUME /var/lib/stackwell
EXPOSE 4040
# Connecting works with TLS and without.
HEALTHCHECK CMD ["bash", "-c", "exec 3<>/dev/tcp/127.0.0.1/${STACKWELL_LISTEN##*:}"]
ENTRYPOINT ["stackwell"]
CMD ["serve"]

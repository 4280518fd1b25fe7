# From the repository's root: docker build -f deploy/Dockerfile --build-arg VERSION=0.1.0 -t agentfleet:0.1.0 .

FROM --platform=$BUILDPLATFORM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /agentfleet ./cmd/agentfleet

# The file and git tools need git, and shell.run needs sh and the usual commands.
FROM debian:trixie-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates git tini \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 65532 agentfleet \
    && useradd --uid 65532 --gid 65532 --home-dir /tmp --no-create-home --no-log-init agentfleet \
    && install -d -o 65532 -g 65532 /workspace
COPY --from=build /agentfleet /usr/local/bin/agentfleet
COPY LICENSE /usr/share/doc/agentfleet/LICENSE
# The user is a number, because Kubernetes cannot verify that a user name is not root.
USER 65532:65532
WORKDIR /workspace
ENV AGENTFLEET_LISTEN=0.0.0.0:7420 AGENTFLEET_METRICS_LISTEN=0.0.0.0:7421
EXPOSE 7420 7421
# tini reaps the processes that a tool leaves behind.
ENTRYPOINT ["tini", "--", "agentfleet"]
CMD ["serve"]

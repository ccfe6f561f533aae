# Outflow's one image: the agent, the controller, the CNI plugin and Open vSwitch.
#
#   docker build -f build/Dockerfile --build-arg VERSION=0.1.0 -t REGISTRY/outflow:0.1.0 .
#
# With --build-context programs=DIR it takes the programs from DIR and compiles nothing.
ARG BASE=debian:bookworm-slim

FROM --platform=$BUILDPLATFORM golang:1.26 AS compile
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH VERSION
RUN GOARCH=$TARGETARCH build/compile.sh /out "$VERSION"

FROM scratch AS programs
COPY --from=compile /out /

FROM $BASE
# The agent runs iptables only on hosts that use its legacy backend.
RUN apt-get update \
 && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends openvswitch-switch iptables \
 && rm -rf /var/lib/apt/lists/* /var/lib/openvswitch/* /etc/openvswitch/system-id.conf
COPY --from=programs / /usr/local/bin/
ENTRYPOINT ["outflow"]

# Two images: the default, for the manager and its syncers, and `--target runner`.

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY api api
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH go build -trimpath -o /manager \
    -ldflags "-s -w -X github.com/sluice-fleet/sluice/internal/version.stamp=$VERSION" ./cmd

FROM ghcr.io/opentofu/opentofu:1.12.6-minimal AS tofu

# OpenTofu fetches remote modules with git, and ssh takes its user and its home from /etc/passwd.
FROM alpine:3.22 AS runner
RUN apk add --no-cache ca-certificates git openssh-client && adduser -D -H -h /workspace -u 65532 nonroot
COPY --from=tofu /usr/local/bin/tofu /usr/local/bin/tofu
COPY --from=build /manager /manager
USER 65532:65532
ENTRYPOINT ["/manager"]

FROM gcr.io/distroless/static:nonroot AS manager
COPY --from=build /manager /manager
USER 65532:65532
ENTRYPOINT ["/manager"]

# One image holds the five services and the postrider command; the container's command picks one.

FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/go/pkg/mod \
    --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOFLAGS=-trimpath make build

FROM scratch
# The dispatcher checks receivers' certificates against these roots.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/bin/ /usr/local/bin/
ENV PATH=/usr/local/bin
USER 65532:65532
CMD ["postrider", "--help"]

# From the repository's root: docker build -f deploy/Dockerfile -t attesa .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETARCH
ARG TARGETVARIANT
ARG VERSION
# Go builds for ARMv7 unless it is told of an older one. It refuses any other variant in GOARM, such as arm64's v8.
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH GOARM=$(echo "$TARGETVARIANT" | sed -n 's/^v\([567]\)$/\1/p') go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o out/attesa ./cmd/attesa
RUN CGO_ENABLED=0 GOARCH=$TARGETARCH sh deploy/notices.sh >out/THIRD-PARTY-NOTICES
RUN mkdir out/data

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
COPY --from=build /usr/share/doc/ca-certificates/copyright /usr/share/doc/ca-certificates/copyright
COPY --from=build /src/out/attesa /usr/bin/attesa
COPY --from=build /src/out/THIRD-PARTY-NOTICES /usr/share/doc/attesa/copyright
COPY --from=build --chown=65532:65532 /src/out/data /var/lib/attesa
USER 65532:65532
ENV ATTESA_DATA_DIR=/var/lib/attesa
VOLUME /var/lib/attesa
EXPOSE 1883
HEALTHCHECK --interval=30s --timeout=10s CMD ["/usr/bin/attesa", "status"]
ENTRYPOINT ["/usr/bin/attesa"]
# Refuses to start until it is given users, or ATTESA_ALLOW_ANONYMOUS=true.
CMD ["serve", "--listen", "0.0.0.0:1883"]

# From the root of the repository:
#
#   docker build -f docs/deploy/Dockerfile -t scirouter .

FROM golang:1.26 AS build
ARG WITH=
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN make -f xcaddy.mk build WITH="$WITH" && mkdir /data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /src/bin/caddy /usr/local/bin/caddy
COPY --from=build /src/Caddyfile /etc/scirouter/Caddyfile
COPY --from=build --chown=nonroot:nonroot /data /data
ENV XDG_DATA_HOME=/data XDG_CONFIG_HOME=/data/config
WORKDIR /etc/scirouter
VOLUME /data
EXPOSE 80 443 443/udp 8080
ENTRYPOINT ["caddy"]
CMD ["run"]

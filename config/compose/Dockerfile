# The two services of compose.yaml that have no official self-configuring image. The build context
# is the repository's root.
FROM debian:13-slim AS pgbouncer
COPY tools/packages.txt tools/install-packages /tmp/tools/
RUN /tmp/tools/install-packages pooler && rm -rf /tmp/tools /var/lib/apt/lists/*
COPY --chmod=644 config/pgbouncer.ini /etc/pgbouncer/pgbouncer.ini
COPY --chmod=755 config/compose/start-pgbouncer /usr/local/bin/
USER postgres
CMD ["start-pgbouncer"]

FROM debian:13-slim AS garage
COPY --from=dxflrs/garage:v2.2.0 /garage /usr/local/bin/
COPY --chmod=644 config/compose/garage.toml /etc/garage.toml
COPY --chmod=755 config/compose/start-garage /usr/local/bin/
RUN install -d -o nobody /var/lib/garage
USER nobody
CMD ["start-garage"]

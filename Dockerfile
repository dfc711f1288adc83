FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY client client
COPY gateway gateway
COPY lineage lineage
RUN python -m venv /opt/lineage-gateway \
    && /opt/lineage-gateway/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --no-create-home --shell /usr/sbin/nologin lineage \
    && install -d -o lineage -m 0700 /var/lib/lineage-gateway
COPY --from=build /opt/lineage-gateway /opt/lineage-gateway
ENV PATH=/opt/lineage-gateway/bin:$PATH \
    LINEAGE_DATA_DIR=/var/lib/lineage-gateway \
    LINEAGE_LISTEN_HOST=0.0.0.0 \
    LINEAGE_POSTGRES_LISTEN=0.0.0.0:6543 \
    LINEAGE_TRINO_LISTEN=0.0.0.0:8543 \
    LINEAGE_API_LISTEN=0.0.0.0:8000
USER 10001
VOLUME /var/lib/lineage-gateway
EXPOSE 6543 8543 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]
ENTRYPOINT ["lineage-gateway"]
CMD ["serve"]

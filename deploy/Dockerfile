# From the root of the checkout: docker build -f deploy/Dockerfile -t facesphere:0.1.0 .
FROM python:3.13-slim-bookworm
COPY pyproject.toml README.md /source/
COPY pipeline /source/pipeline
COPY tasks /source/tasks
COPY deploy/hosts/with-keys.sh /source/
# COPY keeps the checkout's modes, which may shut out the container's user.
RUN pip install --no-cache-dir "/source[s3]" \
    && install -m 755 /source/with-keys.sh /usr/local/bin/with-keys \
    && rm -r /source
ENV HOME=/tmp PYTHONUNBUFFERED=1
USER 1000:1000
ENTRYPOINT ["with-keys", "/keys"]

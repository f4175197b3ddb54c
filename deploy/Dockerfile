# From the root of the checkout: docker build -f deploy/Dockerfile -t facesphere:0.1.0 .
FROM python:3.13-slim-bookworm
COPY pyproject.toml README.md /source/
COPY pipeline /source/pipeline
COPY tasks /source/tasks
RUN pip install --no-cache-dir "/source[s3]" && rm -r /source
COPY deploy/hosts/with-keys.sh /usr/local/bin/with-keys
ENV HOME=/tmp
USER 1000:1000
ENTRYPOINT ["with-keys", "/keys"]

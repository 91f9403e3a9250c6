# One image for the head, the workers and the service.
FROM python:3.11-slim

# Triton builds its launchers with a C compiler. Only the GPU engine needs it.
RUN apt-get update && apt-get install -y --no-install-recommends gcc g++ && rm -rf /var/lib/apt/lists/*

WORKDIR /app
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt '.[transformers]' \
    && useradd --create-home --uid 1000 hyt \
    && install -d -o hyt /results /home/hyt/.cache

USER 1000
ENV HYT_STORE=/results HYT_DATA_DIR=/data NUMBA_CACHE_DIR=/home/hyt/.cache/numba
CMD ["hyt", "--help"]

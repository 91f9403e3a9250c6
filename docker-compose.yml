# A Ray head, workers and the service. docs/deployment.md explains it.
#
#   export HYT_TOKEN=$(openssl rand -hex 32) RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   docker compose up --build --scale worker=4
name: hyt-sweeps

x-container: &container
  build: .
  user: "1000"
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  shm_size: 2gb # for Ray's object store. Unless it is told the size, Ray wants more and uses the disk
  environment: &environment
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random secret, which Ray's nodes share}

# Workers fetch pretrained models. An empty value passes the shell's on, if any.
x-with-hub: &with-hub
  <<: *environment
  HF_TOKEN:
  HF_ENDPOINT:
  HF_HUB_OFFLINE:
  HF_DATASETS_OFFLINE:

# For the head and the service. Workers never touch the store.
x-with-access: &with-access
  <<: *with-hub
  HYT_STORE: ${HYT_S3_STORE:-/results}
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_ENDPOINT_URL:
  AWS_ENDPOINT_URL_S3:
  AWS_EC2_METADATA_DISABLED:

x-with-store: &with-store
  - results:/results
  - cache:/home/hyt/.cache
  - ${HYT_DATA_DIR:-./data}:/data:ro

x-worker: &worker
  <<: *container
  depends_on:
    head: {condition: service_healthy}
  environment: *with-hub
  volumes:
    - cache:/home/hyt/.cache # compiled kernels, pretrained models and their vectors
    - ${HYT_DATA_DIR:-./data}:/data:ro # for a pretrained model in a folder
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - "import psutil, sys; sys.exit(all(p.name() != 'raylet' for p in psutil.process_iter()))"
    interval: 15s
    start_period: 60s

services:
  head:
    <<: *container
    command: hyt ray --host head --port 6379 --jobs-port 8265 --num-cpus 0 --num-gpus 0 --object-store-memory 1500M
    environment: *with-access
    ports:
      - 127.0.0.1:8265:8265 # the Jobs API runs shell commands: never publish it more widely
    volumes: *with-store
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://head:8265/api/gcs_healthz', timeout=5)"]
      interval: 5s
      start_period: 60s

  worker:
    <<: *worker
    command: hyt ray --join head:6379 --num-cpus ${HYT_WORKER_CPUS:-2} --num-gpus 0 --object-store-memory 1500M

  gpu-worker:
    <<: *worker
    profiles: [gpu]
    command: hyt ray --join head:6379 --object-store-memory 1500M
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}

  service:
    <<: *container
    command: hyt serve --host 0.0.0.0 --port 8000 --ray-address http://head:8265
    environment:
      <<: *with-access
      HYT_TOKEN: ${HYT_TOKEN:?set it to a long random secret, which callers of the service send}
      HYT_FACTORIES: ${HYT_FACTORIES:-}
    ports:
      - 127.0.0.1:8000:8000
    volumes: *with-store
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz', timeout=20)"]
      interval: 15s
      start_period: 60s

volumes:
  results:
  cache:

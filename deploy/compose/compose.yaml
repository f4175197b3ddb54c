name: facesphere

x-member: &member
  image: facesphere:0.1.0
  pull_policy: never
  user: ${OWNER:?set OWNER to your uid:gid}
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  networks: [cluster]
  volumes:
    - <<: &folder
        type: bind
        bind: {create_host_path: false} # or a mistyped one is made, empty and owned by root
      source: ${KEYS:?set KEYS to the folder from make-keys.sh}
      target: /keys
      read_only: true
    - <<: *folder
      source: ${SCANS:?set SCANS to the folder of scans}
      target: /scans
      read_only: true
    - <<: *folder
      source: ${STUDIES:?set STUDIES to a folder for studies}
      target: /studies

services:
  scheduler:
    <<: *member
    command: [dask, scheduler, --protocol, tls, --port, "8786", --dashboard-address, ":8787"]
    networks: [cluster, dashboard]
    ports: ["127.0.0.1:8787:8787"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/8787"]
      interval: 5s
      retries: 24

  worker:
    <<: *member
    command:
      [dask, worker, "tls://scheduler:8786", --nthreads, "1", --memory-limit, 2GB,
       --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    depends_on:
      scheduler: {condition: service_healthy}
    restart: unless-stopped # a worker that loses its scheduler ends, with status 0
    deploy:
      replicas: ${WORKERS:-2}

  run:
    <<: *member
    profiles: [run]
    command: [facesphere, run, /scans, --out, /studies/study, --scheduler, "tls://scheduler:8786"]
    depends_on: [worker]

networks:
  cluster:
    internal: true # no way out of the machine, but for the scheduler's second network
  dashboard: {} # Docker publishes no port of an internal network

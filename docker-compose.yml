# A cluster on one machine. To run the example on it: docker compose run --rm submit
name: dprep

x-dprep: &dprep
  build: .
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes: ["data:/data"]
  environment:
    DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786
    XDG_STATE_HOME: /data/.state # so that IDs outlast a client's container

x-often: &often
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 60s

services:
  scheduler:
    <<: *dprep
    command: dask scheduler --host scheduler --port 8786 --dashboard-address scheduler:8787
    # A scheduler runs any code that it is sent, so its own port is not published at all.
    ports: ["127.0.0.1:8787:8787"]
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://scheduler:8787/health')"]

  worker:
    <<: *dprep
    command: >-
      dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 2GB
      --interface eth0 --dashboard-address 127.0.0.1:8788
    deploy:
      replicas: ${WORKERS:-2}
    restart: unless-stopped
    depends_on:
      scheduler: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8788/health')"]

  submit:
    <<: *dprep
    command: dprep submit /data/jobs/weather.yaml --overwrite --wait
    profiles: [client]
    depends_on:
      worker: {condition: service_healthy}

volumes:
  data:

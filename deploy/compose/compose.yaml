# A fleet with monitoring, on one machine. In this folder: ./make-env, then docker compose up --detach --build.
name: agentfleet

x-confined: &confined
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-role: &role
  <<: *confined
  build: {context: ../.., dockerfile: deploy/Dockerfile}
  networks: [default, servers]
  volumes: ["${WORKSPACE:-../../examples}:/workspace:ro"]
  depends_on:
    redis: {condition: service_healthy}
    nats: {condition: service_healthy}

x-servers: &servers
  AGENTFLEET_REDIS_URL: redis://:${REDIS_PASSWORD:?run ./make-env}@redis:6379
  AGENTFLEET_NATS_URL: nats://agentfleet:${NATS_PASSWORD:?run ./make-env}@nats:4222

services:
  dispatcher:
    <<: *role
    command: [dispatcher]
    ports: ["127.0.0.1:7420:7420"]
    env_file: [{path: trackers.env, required: false}]
    environment:
      <<: *servers
      AGENTFLEET_TOKEN: ${AGENTFLEET_TOKEN:?run ./make-env}
      AGENTFLEET_BATCH_CONCURRENCY: ${CONCURRENCY:-128}
      # The dispatcher chooses the default model by which key is set, so it gets a placeholder and not the key.
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:+held-by-the-workers}
      OPENAI_API_KEY: ${OPENAI_API_KEY:+held-by-the-workers}
    tmpfs: [/tmp]
    stop_grace_period: 1m

  worker:
    <<: *role
    command: [worker]
    deploy: {replicas: 2}
    env_file: [{path: workers.env, required: false}]
    environment:
      <<: *servers
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
    # By default Docker forbids running programs from a tmpfs, and shell.run copies and builds programs in /tmp.
    tmpfs: ["/tmp:exec"]
    # The grace period outlasts a model call at the default limits. A worker exits as soon as its calls end.
    stop_grace_period: 45m

  redis:
    <<: *confined
    image: redis:8-alpine
    user: redis
    # The password goes in on standard input, where no process list shows it.
    command:
      - sh
      - -c
      - |
        exec redis-server - <<END
        dir /data
        appendonly yes
        appendfsync always
        save ""
        maxmemory 1gb
        maxmemory-policy noeviction
        requirepass "$$REDISCLI_AUTH"
        END
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run ./make-env}
    healthcheck:
      test: redis-cli ping | grep -qx PONG
      interval: 2s
      start_period: 5m
    networks: [servers]
    volumes: ["redis:/data"]

  nats:
    <<: *confined
    image: nats:2.15-alpine
    command: [nats-server, --config, /etc/nats/fleet.conf]
    environment:
      QUOTED_PASSWORD: '"${NATS_PASSWORD:?run ./make-env}"'
    healthcheck:
      test: wget -q -O /dev/null http://127.0.0.1:8222/healthz
      interval: 2s
      start_period: 1m
    networks: [servers]
    volumes: ["./nats.conf:/etc/nats/fleet.conf:ro", "nats:/data"]

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run ./make-env}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
    tmpfs: [/tmp]
    volumes:
      - ./grafana-datasource.yaml:/etc/grafana/provisioning/datasources/agentfleet.yaml:ro
      - ./grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/agentfleet.yaml:ro
      - ../grafana:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

networks:
  servers: {internal: true}

volumes:
  redis:
  nats:
  prometheus:
  grafana:

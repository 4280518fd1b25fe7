# docs/deployment.md explains these values. No public registry has the agentfleet image: build
# deploy/Dockerfile and push it to your own registry.
image:
  repository: agentfleet
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Empty means RELEASE-agentfleet, or the release's name if that has agentfleet in it.
fullnameOverride: ""

# The names of Secrets that you create. Each key becomes an environment variable, for one role only.
secrets:
  # Workers: ANTHROPIC_API_KEY, OPENAI_API_KEY, or whatever api_key_env names.
  providers: ""
  # Workers: the variables that commands, MCP servers and repositories ask for.
  tools: ""
  # Dispatchers: JIRA_URL, JIRA_EMAIL, JIRA_API_TOKEN, GITHUB_TOKEN, and any other secret that they need,
  # such as AGENTFLEET_READ_TOKEN, a repository's token_env and the variables that triggers.yaml names.
  trackers: ""

auth:
  # A Secret with the keys token, redis-password and nats-password. The passwords go into URLs, so use
  # letters and digits. If this is empty, the chart generates a Secret and keeps it across upgrades. Set it
  # when you use helm template or Argo CD, which cannot read the generated Secret back.
  existingSecret: ""

# PROVIDER/ID, for a workspace whose models.yaml has no default. If this is empty, the chart chooses a
# model by the API key in secrets.providers.
defaultModel: ""

# Set one of files, configMap.name and volume. With none, the fleet runs the built-ins.
workspace:
  # Contents by path, such as agents/triager.yaml. A file that starts with #! can be run.
  files: {}
  configMap:
    name: ""
    # A ConfigMap has no folders, so give each key its path: [{key: triager, path: agents/triager.yaml}].
    # Empty puts every key in the top folder.
    items: []
  # A volume source that every pod can mount at once, such as {persistentVolumeClaim: {claimName: team}}.
  volume: {}
  # The workspace's folder within the volume.
  subPath: ""
  # Lets workers write to the volume, for a resource with writable: true.
  writable: false

# Volumes for resources outside the workspace, which dispatchers and workers need at the same path.
volumes: []
volumeMounts: []
# Variables for both roles, such as OTEL_EXPORTER_OTLP_ENDPOINT.
env: {}

# Empty leaves a setting to the workspace's agentfleet.yaml.
budget:
  # A budget that was once set stays in the store. Set the value to none to remove the budget.
  dailyUsd: ""
  monthlyUsd: ""
retention: ""
batch:
  # Empty means worker.slots times the most workers that there can be.
  concurrency: ""
log:
  level: info
  format: json

dispatcher:
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  terminationGracePeriodSeconds: 60
  maxUnavailable: 1
  # The size of /tmp, which has the cache of the repositories that a dispatcher pushes to.
  scratchSize: 10Gi
  env: {}
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

worker:
  # Not used while autoscaling is on.
  replicas: 2
  slots: 64
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}
  # A worker exits as soon as its calls end. A call may take 10 minutes and a quarter of a second for each
  # token of max_output_tokens, which is 2,648 seconds at the default of 8,192.
  terminationGracePeriodSeconds: 2700
  maxUnavailable: 25%
  # The size of /tmp, where shell.run copies an agent's folders, and which has the cache of repositories.
  scratchSize: 10Gi
  env: {}
  volumes: []
  volumeMounts: []
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

autoscaling:
  # none, keda (on steps that are queued or running) or hpa (on CPU).
  mode: none
  # Only keda can go down to 0.
  minReplicas: 1
  maxReplicas: 8
  scaleDownAfterSeconds: 300
  keda:
    # A Prometheus that scrapes the dispatchers, such as http://prometheus-operated.monitoring:9090.
    prometheusAddress: ""
    # Empty reads agentfleet_steps_demand by the labels that the ServiceMonitor gives it.
    query: ""
    # For a Prometheus that needs credentials: a TriggerAuthentication's name, and its mode, such as bearer.
    authenticationRef: ""
    authModes: ""
    pollingInterval: 15
  hpa:
    metrics:
      - type: Resource
        resource:
          name: cpu
          target: {type: Utilization, averageUtilization: 70}

monitoring:
  # serviceMonitor and prometheusRule need the Prometheus Operator, and the labels that your Prometheus selects by.
  serviceMonitor:
    enabled: false
    interval: 15s
    labels: {}
  prometheusRule:
    enabled: false
    labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboards:
    enabled: true
    labels: {grafana_dashboard: "1"}

service:
  type: ClusterIP
  port: 7420
  annotations: {}

ingress:
  enabled: false
  className: ""
  # The host also sets public_url to https://HOST. The web pages refuse a host name that is not set here.
  host: ""
  # The Secret with the host's certificate. Leave it empty only if TLS ends somewhere else.
  tlsSecret: ""
  annotations: {}

networkPolicy:
  enabled: true
  # Who may reach the API, which always requires the token. Empty means anyone.
  apiFrom: []
  # Who may read the metrics, which require no token.
  metricsFrom:
    - namespaceSelector: {}
  # Egress rules for workers, besides DNS and the chart's own Redis and NATS. Empty leaves egress open.
  workerEgress: []

serviceAccount:
  annotations: {}

# These settings apply to every pod and container, and meet the restricted Pod Security level.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

redis:
  # To use your own Redis, name the Secret that holds its URL. The chart then deploys no Redis. caKey,
  # certKey and keyKey name the Secret's TLS files.
  external: {secret: "", urlKey: url, caKey: "", certKey: "", keyKey: ""}
  image: redis:8-alpine
  # Keep the memory limit at twice maxmemory, because Redis forks to rewrite its append-only file.
  maxmemory: 1gb
  resources:
    requests: {cpu: 100m, memory: 1Gi}
    limits: {memory: 2Gi}
  storage: {size: 8Gi, className: ""}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

nats:
  # These keys work as in redis.external. credentialsKey names a .creds file in the Secret.
  external: {secret: "", urlKey: url, caKey: "", certKey: "", keyKey: "", credentialsKey: ""}
  image: nats:2.15-alpine
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  storage: {size: 2Gi, className: ""}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""

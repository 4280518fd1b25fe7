{{- define "agentfleet.redisConfig" -}}
port 6379
dir /data
appendonly yes
appendfsync always
save ""
maxmemory {{ .Values.redis.maxmemory }}
maxmemory-policy noeviction
{{- end -}}

{{- define "agentfleet.redisContainer" -}}
# The password goes in on standard input, where no process list shows it.
command:
  - sh
  - -c
  - |
    exec redis-server /config/redis.conf - <<END
    requirepass "${REDISCLI_AUTH:?the Secret has an empty redis-password}"
    END
env: {{- include "agentfleet.secretVariable" (list "REDISCLI_AUTH" (include "agentfleet.authSecret" .) "redis-password") | nindent 2 }}
ports:
  - {name: client, containerPort: 6379}
# Redis accepts connections while it loads its log, however long that takes, and says PONG only afterwards.
livenessProbe:
  tcpSocket: {port: client}
  failureThreshold: 6
readinessProbe:
  exec: {command: [sh, -c, "redis-cli -p 6379 ping | grep -qx PONG"]}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end -}}

{{- if not .Values.redis.external.secret }}
{{ include "agentfleet.server" (dict "top" . "server" "redis" "port" 6379
  "config" (include "agentfleet.redisConfig" .) "container" (include "agentfleet.redisContainer" .)) }}
{{- end }}

{{- define "agentfleet.natsConfig" -}}
listen: "0.0.0.0:4222"
http: "0.0.0.0:8222"
jetstream: {store_dir: "/data"}
authorization {
  user: agentfleet
  password: $QUOTED_PASSWORD
}
{{- end -}}

{{- define "agentfleet.natsContainer" -}}
command: [nats-server, --config, /config/nats.conf]
env:
  {{- include "agentfleet.secretVariable" (list "PASSWORD" (include "agentfleet.authSecret" .) "nats-password") | nindent 2 }}
  # The password is quoted, because NATS may parse a bare value that starts with a digit as a number.
  - name: QUOTED_PASSWORD
    value: '"$(PASSWORD)"'
ports:
  - {name: client, containerPort: 4222}
  - {name: monitor, containerPort: 8222}
livenessProbe:
  httpGet: {path: /, port: monitor}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /healthz, port: monitor}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end -}}

{{- if not .Values.nats.external.secret }}
{{ include "agentfleet.server" (dict "top" . "server" "nats" "port" 4222
  "config" (include "agentfleet.natsConfig" .) "container" (include "agentfleet.natsContainer" .)) }}
{{- end }}

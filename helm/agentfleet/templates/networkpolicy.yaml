{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $servers := list }}
{{- range list "redis" "nats" }}
{{- if not (get $.Values .).external.secret }}
{{- $servers = append $servers . }}
{{- end }}
{{- end }}
{{- range $role := list "dispatcher" "worker" }}
{{- $limited := and (eq $role "worker") $policy.workerEgress }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "agentfleet.metadata" (list $ $role) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "agentfleet.selector" (list $ $role) | nindent 6 }}
  policyTypes: [Ingress{{ if $limited }}, Egress{{ end }}]
  ingress:
    - ports: [{port: 7421}]
      from: {{ toJson $policy.metricsFrom }}
    {{- if eq $role "dispatcher" }}
    - ports: [{port: 7420}]
      {{- with $policy.apiFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- end }}
  {{- if $limited }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- range $servers }}
    - to:
        - podSelector:
            matchLabels: {{- include "agentfleet.selector" (list $ .) | nindent 14 }}
    {{- end }}
    {{- toYaml $policy.workerEgress | nindent 4 }}
  {{- end }}
{{- end }}
{{- range $server := $servers }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "agentfleet.metadata" (list $ $server) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "agentfleet.selector" (list $ $server) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: {{ eq $server "redis" | ternary 6379 4222 }}}]
      from:
        {{- range list "dispatcher" "worker" }}
        - podSelector:
            matchLabels: {{- include "agentfleet.selector" (list $ .) | nindent 14 }}
        {{- end }}
{{- end }}
{{- end }}

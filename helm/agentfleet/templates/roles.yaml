{{- include "agentfleet.check" . -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "agentfleet.metadata" (list . "pods") | nindent 2 }}
  annotations: {{ toJson .Values.serviceAccount.annotations }}
automountServiceAccountToken: false
{{- range $role := list "dispatcher" "worker" }}
{{- $id := list $ $role }}
{{- $own := get $.Values $role }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "agentfleet.metadata" $id | nindent 2 }}
spec:
  {{- if or (eq $role "dispatcher") (eq $.Values.autoscaling.mode "none") }}
  replicas: {{ int $own.replicas }}
  {{- end }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  selector:
    matchLabels: {{- include "agentfleet.selector" $id | nindent 6 }}
  template: {{- include "agentfleet.pod" $id | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "agentfleet.metadata" $id | nindent 2 }}
spec:
  maxUnavailable: {{ $own.maxUnavailable }}
  # No pod is ready while Redis is down, and unready pods must not block a node drain that is moving Redis.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "agentfleet.selector" $id | nindent 6 }}
{{- end }}

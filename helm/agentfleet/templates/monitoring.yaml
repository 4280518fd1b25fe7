{{- range $role := list "dispatcher" "worker" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "agentfleet.metadata" (list $ (printf "%s-metrics" $role)) | nindent 2 }}
spec:
  clusterIP: None
  # Unready pods are scraped too, because the metrics of a pod that has lost Redis are what reports the loss.
  publishNotReadyAddresses: true
  selector: {{- include "agentfleet.selector" (list $ $role) | nindent 4 }}
  ports:
    - {name: metrics, port: 7421, targetPort: metrics}
{{- end }}
{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "agentfleet.metadata" (list $ "metrics") | nindent 2 }}
  {{- with .labels }}
  {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: agentfleet
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [dispatcher-metrics, worker-metrics]}
  endpoints:
    - {port: metrics, path: /metrics, interval: {{ quote .interval }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "agentfleet.metadata" (list $ "alerts") | nindent 2 }}
  {{- with .labels }}
  {{- toYaml . | nindent 4 }}
  {{- end }}
spec: {{- $.Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboards }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "agentfleet.metadata" (list $ "dashboards") | nindent 2 }}
  {{- with .labels }}
  {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- /* The sidecar puts every chart's dashboards in one folder, by key. */}}
  {{- range $path, $content := $.Files.Glob "files/grafana/*.json" }}
  agentfleet-{{ base $path }}: {{ toString $content | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "agentfleet.scalingBehavior" -}}
scaleUp:
  stabilizationWindowSeconds: 0
scaleDown:
  stabilizationWindowSeconds: {{ int .scaleDownAfterSeconds }}
{{- end -}}

{{- $name := include "agentfleet.name" . }}
{{- with .Values.autoscaling }}
{{- if eq .mode "keda" }}
{{- if not (or .keda.query $.Values.monitoring.serviceMonitor.enabled) }}
{{- fail "autoscaling.mode=keda needs monitoring.serviceMonitor.enabled=true, or autoscaling.keda.query if Prometheus scrapes the dispatchers some other way" }}
{{- end }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "agentfleet.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-worker}
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  pollingInterval: {{ int .keda.pollingInterval }}
  cooldownPeriod: {{ int .scaleDownAfterSeconds }}
  # The fallback keeps workers running while Prometheus is down, even if they were scaled to zero.
  fallback:
    failureThreshold: 3
    replicas: {{ max 1 .minReplicas (min $.Values.worker.replicas .maxReplicas) }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior: {{- include "agentfleet.scalingBehavior" . | nindent 8 }}
  triggers:
    - type: prometheus
      metricType: AverageValue
      metadata:
        serverAddress: {{ required "autoscaling.mode=keda needs autoscaling.keda.prometheusAddress" .keda.prometheusAddress | quote }}
        # Each dispatcher reports the whole fleet's demand, so a sum would multiply it.
        query: {{ .keda.query | default (printf "max(agentfleet_steps_demand{namespace=%q,service=\"%s-dispatcher-metrics\"})" $.Release.Namespace $name) | quote }}
        threshold: {{ int $.Values.worker.slots | quote }}
        # A missing metric is an error, so that a lost scrape target does not look like an idle fleet.
        ignoreNullValues: "false"
        {{- with .keda.authModes }}
        authModes: {{ quote . }}
        {{- end }}
      {{- with .keda.authenticationRef }}
      authenticationRef: {name: {{ quote . }}}
      {{- end }}
{{- else if eq .mode "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "agentfleet.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-worker}
  minReplicas: {{ int .minReplicas }}
  maxReplicas: {{ int .maxReplicas }}
  metrics: {{- toYaml .hpa.metrics | nindent 4 }}
  behavior: {{- include "agentfleet.scalingBehavior" . | nindent 4 }}
{{- end }}
{{- end }}

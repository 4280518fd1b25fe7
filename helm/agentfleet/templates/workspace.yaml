# This ConfigMap is mounted as the dispatcher's personal folder, so the workspace's own settings override it.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "agentfleet.metadata" (list . "defaults") | nindent 2 }}
data:
  models.yaml: |
    {{- with include "agentfleet.defaultModel" . }}
    default: {{ quote . }}
    {{- else }}
    {}
    {{- end }}
{{- with .Values.workspace.files }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "agentfleet.metadata" (list $ "workspace") | nindent 2 }}
data:
  {{- range $path, $content := . }}
  {{ include "agentfleet.fileKey" $path | quote }}: {{ quote $content }}
  {{- end }}
{{- end }}

{{- if not .Values.auth.existingSecret }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "agentfleet.authSecret" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata: {{- include "agentfleet.metadata" (list . "auth") | nindent 2 }}
data:
  {{- range list "token" "redis-password" "nats-password" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 40 | b64enc) | quote }}
  {{- end }}
{{- end }}

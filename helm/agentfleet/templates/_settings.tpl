{{/* Refuses the combinations of values that values.schema.json cannot check. */}}
{{- define "agentfleet.check" -}}
{{- $v := .Values -}}
{{- if gt (len (compact (list $v.workspace.files $v.workspace.configMap.name $v.workspace.volume))) 1 -}}
{{- fail "set only one of workspace.files, workspace.configMap.name and workspace.volume" -}}
{{- end -}}
{{- if and (or $v.workspace.writable $v.workspace.subPath) (not $v.workspace.volume) -}}
{{- fail "workspace.writable and workspace.subPath need workspace.volume, since each pod has its own copy of any other workspace" -}}
{{- end -}}
{{- range $path, $_ := $v.workspace.files -}}
{{- if regexMatch "^\\.\\.|(^|/)(\\.\\.?)?(/|$)" $path -}}
{{- fail (printf "workspace.files: %q must be a plain path inside the workspace, such as agents/triager.yaml" $path) -}}
{{- end -}}
{{- end -}}
{{- $holders := dict -}}
{{- range $key, $role := dict "providers" "workers" "tools" "workers" "trackers" "dispatchers" -}}
{{- with get $v.secrets $key -}}
{{- if or (eq . (include "agentfleet.authSecret" $)) (ne $role (get $holders . | default $role)) -}}
{{- fail (printf "secrets.%s: %q also holds what the other role must not have; use a separate Secret" $key .) -}}
{{- end -}}
{{- $_ := set $holders . $role -}}
{{- end -}}
{{- end -}}
{{- if gt (int $v.autoscaling.minReplicas) (int $v.autoscaling.maxReplicas) -}}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
{{- if and (eq $v.autoscaling.mode "hpa") (eq (int $v.autoscaling.minReplicas) 0) -}}
{{- fail "autoscaling.minReplicas can be 0 only with autoscaling.mode=keda" -}}
{{- end -}}
{{- end -}}

{{/* A batch's concurrency limits its demand, so the default is high enough for the autoscaler to reach its maximum. */}}
{{- define "agentfleet.concurrency" -}}
{{- $workers := eq .Values.autoscaling.mode "none" | ternary .Values.worker.replicas .Values.autoscaling.maxReplicas -}}
{{- .Values.batch.concurrency | default (mul $workers .Values.worker.slots | min 10000 | max 1) | int -}}
{{- end -}}

{{/*
A dispatcher has no API keys to choose a default model by, so the chart chooses as the program would. If the
chart cannot read the Secret, as under helm template, it chooses the Anthropic model.
*/}}
{{- define "agentfleet.defaultModel" -}}
{{- if .Values.defaultModel -}}
{{- .Values.defaultModel -}}
{{- else if .Values.secrets.providers -}}
{{- $keys := (lookup "v1" "Secret" .Release.Namespace .Values.secrets.providers).data -}}
{{- if or (not $keys) $keys.ANTHROPIC_API_KEY -}}
anthropic/claude-sonnet-5-6
{{- else if $keys.OPENAI_API_KEY -}}
openai/gpt-6.2-sol
{{- end -}}
{{- end -}}
{{- end -}}

{{/* Takes a map, and lists its entries as variables, except for the empty ones. */}}
{{- define "agentfleet.variables" -}}
{{- range $name, $value := . }}
{{- if ne (toString $value) "" }}
- name: {{ $name | quote }}
  value: {{ kindIs "string" $value | ternary $value (toJson $value) | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* Takes (list VARIABLE SECRET KEY). */}}
{{- define "agentfleet.secretVariable" -}}
- name: {{ index . 0 }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 | quote }}}
{{- end -}}

{{/* Takes the external values of Redis or NATS, and gives the Secret's keys that are files, by setting. */}}
{{- define "agentfleet.serverFiles" -}}
{{- $files := dict -}}
{{- range $kind := list "ca" "cert" "key" "credentials" -}}
{{- with and $.secret (get $ (printf "%sKey" $kind)) -}}
{{- $_ := set $files $kind . -}}
{{- end -}}
{{- end -}}
{{- toJson $files -}}
{{- end -}}

{{/* The variables that lead to Redis and NATS. */}}
{{- define "agentfleet.serverVariables" -}}
{{- $name := include "agentfleet.name" . -}}
{{- $urls := dict
  "redis" (printf "redis://:$(REDIS_PASSWORD)@%s-redis:6379" $name)
  "nats" (printf "nats://agentfleet:$(NATS_PASSWORD)@%s-nats:4222" $name) -}}
{{- range $server, $url := $urls }}
{{- $external := (get $.Values $server).external }}
{{- $prefix := printf "AGENTFLEET_%s" (upper $server) }}
{{- if $external.secret }}
{{ include "agentfleet.secretVariable" (list (printf "%s_URL" $prefix) $external.secret $external.urlKey) }}
{{- range $kind, $_ := include "agentfleet.serverFiles" $external | fromJson }}
- name: {{ $prefix }}_{{ upper $kind }}_FILE
  value: /etc/agentfleet/{{ $server }}/{{ $kind }}
{{- end }}
{{- else }}
{{ include "agentfleet.secretVariable" (list (printf "%s_PASSWORD" (upper $server)) (include "agentfleet.authSecret" $) (printf "%s-password" $server)) }}
- name: {{ $prefix }}_URL
  value: {{ $url | quote }}
{{- end }}
{{- end }}
{{- end -}}

{{/* The name is cut to leave room for the longest suffix, and for the revision label of a StatefulSet's pods. */}}
{{- define "agentfleet.name" -}}
{{- $usual := contains "agentfleet" .Release.Name | ternary .Release.Name (printf "%s-agentfleet" .Release.Name) -}}
{{- $name := .Values.fullnameOverride | default $usual | replace "." "-" -}}
{{- if gt (len $name) 44 -}}
{{- printf "%s-%s" (trunc 35 $name | trimSuffix "-") (sha256sum $name | trunc 8) -}}
{{- else -}}
{{- $name -}}
{{- end -}}
{{- end -}}

{{- define "agentfleet.authSecret" -}}
{{- .Values.auth.existingSecret | default (printf "%s-auth" (include "agentfleet.name" .)) -}}
{{- end -}}

{{- define "agentfleet.image" -}}
{{- printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) -}}
{{- end -}}

{{/* Takes (list $ COMPONENT). */}}
{{- define "agentfleet.selector" -}}
app.kubernetes.io/name: agentfleet
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{/* Takes (list $ COMPONENT). The labels come last, so that a caller can add to them. */}}
{{- define "agentfleet.metadata" -}}
{{- $top := first . -}}
name: {{ include "agentfleet.name" $top }}-{{ last . }}
namespace: {{ $top.Release.Namespace | quote }}
labels:
  {{- include "agentfleet.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ $top.Chart.AppVersion | replace "+" "_" | quote }}
  app.kubernetes.io/managed-by: {{ $top.Release.Service }}
{{- end -}}

{{/* Takes (list $ COMPONENT), and gives what every pod's spec has. */}}
{{- define "agentfleet.podBasics" -}}
{{- $top := first . -}}
serviceAccountName: {{ include "agentfleet.name" $top }}-pods
automountServiceAccountToken: false
# Service links would add variables such as AGENTFLEET_REDIS_PORT, which look like agentfleet's settings.
enableServiceLinks: false
securityContext: {{- toYaml $top.Values.podSecurityContext | nindent 2 }}
{{- with $top.Values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
{{- range $key, $value := pick (get $top.Values (last .)) "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ $key }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end -}}

{{/* A ConfigMap's key cannot hold a slash, so a file's key starts with a hash of its path to be unique. */}}
{{- define "agentfleet.fileKey" -}}
{{- printf "%s-%s" (sha256sum . | trunc 12) (regexReplaceAll "[^A-Za-z0-9_.-]" (base .) "_" | trunc 100) -}}
{{- end -}}

{{/* The ConfigMap volume that the workspace is copied from, if there is one. */}}
{{- define "agentfleet.workspaceSource" -}}
{{- if .Values.workspace.files -}}
name: {{ include "agentfleet.name" . }}-workspace
items:
  {{- range $path, $content := .Values.workspace.files }}
  - key: {{ include "agentfleet.fileKey" $path | quote }}
    path: {{ $path | quote }}
    mode: {{ hasPrefix "#!" $content | ternary 0755 0644 }}
  {{- end }}
{{- else if .Values.workspace.configMap.name -}}
{{- toYaml .Values.workspace.configMap -}}
{{- end -}}
{{- end -}}

{{/* Takes (list $ ROLE), and gives the pod template of a dispatcher or a worker. */}}
{{- define "agentfleet.pod" -}}
{{- $top := first . -}}
{{- $role := last . -}}
{{- $v := $top.Values -}}
{{- $own := get $v $role -}}
{{- $dispatcher := eq $role "dispatcher" -}}
{{- $source := include "agentfleet.workspaceSource" $top -}}
{{- $serverFiles := dict -}}
{{- range $server := list "redis" "nats" -}}
{{- with include "agentfleet.serverFiles" (get $v $server).external | fromJson -}}
{{- $_ := set $serverFiles $server . -}}
{{- end -}}
{{- end -}}
{{- $settings := dict
  "HOME" "/tmp" "AGENTFLEET_METRICS_LISTEN" "0.0.0.0:7421"
  "AGENTFLEET_LOG_LEVEL" $v.log.level "AGENTFLEET_LOG_FORMAT" $v.log.format -}}
{{- if $dispatcher -}}
{{- $settings = merge $settings (dict
  "AGENTFLEET_LISTEN" "0.0.0.0:7420" "AGENTFLEET_SERVER" "http://127.0.0.1:7420" "XDG_CONFIG_HOME" "/etc/agentfleet/defaults"
  "AGENTFLEET_BATCH_CONCURRENCY" (include "agentfleet.concurrency" $top) "AGENTFLEET_RETENTION" $v.retention
  "AGENTFLEET_BUDGET_DAILY_USD" $v.budget.dailyUsd "AGENTFLEET_BUDGET_MONTHLY_USD" $v.budget.monthlyUsd) -}}
{{- if $v.ingress.enabled -}}
{{- $_ := set $settings "AGENTFLEET_PUBLIC_URL" (printf "https://%s" $v.ingress.host) -}}
{{- end -}}
{{- else -}}
{{- $_ := set $settings "AGENTFLEET_WORKER_SLOTS" $own.slots -}}
{{- end -}}
{{- range $given := list $v.env $own.env -}}
{{- range $name, $value := $given -}}
{{- $_ := set $settings $name $value -}}
{{- end -}}
{{- end -}}
metadata:
  labels: {{- include "agentfleet.selector" . | nindent 4 }}
  annotations:
    checksum/workspace: {{ toJson $v.workspace.files | sha256sum | quote }}
    {{- if $dispatcher }}
    checksum/defaults: {{ include "agentfleet.defaultModel" $top | sha256sum | quote }}
    {{- end }}
    {{- with $own.podAnnotations }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  {{- include "agentfleet.podBasics" . | nindent 2 }}
  terminationGracePeriodSeconds: {{ int $own.terminationGracePeriodSeconds }}
  topologySpreadConstraints:
    - maxSkew: 1
      topologyKey: kubernetes.io/hostname
      whenUnsatisfiable: ScheduleAnyway
      labelSelector:
        matchLabels: {{- include "agentfleet.selector" . | nindent 10 }}
  {{- if $source }}
  # A mounted ConfigMap consists of symbolic links into a folder whose name differs in each pod. File tools
  # ignore links, and a resource must have the same real path in every pod, so the pod works on a plain copy.
  initContainers:
    - name: workspace
      image: {{ include "agentfleet.image" $top | quote }}
      imagePullPolicy: {{ $v.image.pullPolicy }}
      command: [find, /source, -mindepth, "1", -maxdepth, "1", "!", -name, "..*", -exec, cp, -RLf, -t, /workspace, "{}", "+"]
      securityContext: {{- toYaml $v.securityContext | nindent 8 }}
      resources: {{- toYaml $own.resources | nindent 8 }}
      volumeMounts:
        - {name: source, mountPath: /source, readOnly: true}
        - {name: workspace, mountPath: /workspace}
  {{- end }}
  containers:
    - name: {{ $role }}
      image: {{ include "agentfleet.image" $top | quote }}
      imagePullPolicy: {{ $v.image.pullPolicy }}
      args: [{{ $role }}]
      workingDir: /workspace
      securityContext: {{- toYaml $v.securityContext | nindent 8 }}
      resources: {{- toYaml $own.resources | nindent 8 }}
      ports:
        - {name: metrics, containerPort: 7421}
        {{- if $dispatcher }}
        - {name: api, containerPort: 7420}
        {{- end }}
      {{- with $dispatcher | ternary (list $v.secrets.trackers) (list $v.secrets.providers $v.secrets.tools) | compact | uniq }}
      envFrom:
        {{- range . }}
        - secretRef: {name: {{ quote . }}}
        {{- end }}
      {{- end }}
      env:
        {{- include "agentfleet.serverVariables" $top | trim | nindent 8 }}
        {{- if $dispatcher }}
        {{- include "agentfleet.secretVariable" (list "AGENTFLEET_TOKEN" (include "agentfleet.authSecret" $top) "token") | nindent 8 }}
        {{- end }}
        {{- include "agentfleet.variables" $settings | trim | nindent 8 }}
      livenessProbe:
        httpGet: {path: /healthz, port: metrics}
        timeoutSeconds: 5
        failureThreshold: 6
      readinessProbe:
        httpGet: {path: /readyz, port: metrics}
        periodSeconds: 5
        timeoutSeconds: 3
      {{- if $dispatcher }}
      lifecycle:
        # The Service goes on sending requests for a moment after the pod is told to stop.
        preStop:
          exec: {command: [sleep, "5"]}
      {{- end }}
      volumeMounts:
        - name: workspace
          mountPath: /workspace
          {{- with $v.workspace.subPath }}
          subPath: {{ quote . }}
          {{- end }}
          # A dispatcher writes a token into a writable workspace, so a shared volume is read-only for it.
          readOnly: {{ $dispatcher | ternary (not (empty $v.workspace.volume)) (not $v.workspace.writable) }}
        - {name: scratch, mountPath: /tmp}
        {{- if $dispatcher }}
        - {name: defaults, mountPath: /etc/agentfleet/defaults, readOnly: true}
        {{- end }}
        {{- range $server, $_ := $serverFiles }}
        - {name: {{ $server }}, mountPath: /etc/agentfleet/{{ $server }}, readOnly: true}
        {{- end }}
        {{- with concat $v.volumeMounts $own.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: workspace
      {{- $v.workspace.volume | default (dict "emptyDir" dict) | toYaml | nindent 6 }}
    - name: scratch
      emptyDir: {sizeLimit: {{ $own.scratchSize | quote }}}
    {{- with $source }}
    - name: source
      configMap: {{- nindent 8 . }}
    {{- end }}
    {{- if $dispatcher }}
    - name: defaults
      configMap:
        name: {{ include "agentfleet.name" $top }}-defaults
        items: [{key: models.yaml, path: agentfleet/models.yaml}]
    {{- end }}
    {{- range $server, $files := $serverFiles }}
    - name: {{ $server }}
      secret:
        secretName: {{ (get $v $server).external.secret | quote }}
        items:
          {{- range $kind, $key := $files }}
          - {key: {{ quote $key }}, path: {{ $kind }}}
          {{- end }}
    {{- end }}
    {{- with concat $v.volumes $own.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end -}}

{{/*
Takes a dict of top, server (redis or nats), port, config (the text of SERVER.conf) and container (the
fields that differ), and gives one persistent server with its configuration and its Service.
*/}}
{{- define "agentfleet.server" -}}
{{- $id := list .top .server -}}
{{- $own := get .top.Values .server -}}
{{- $name := printf "%s-%s" (include "agentfleet.name" .top) .server -}}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "agentfleet.metadata" $id | nindent 2 }}
data:
  {{ .server }}.conf: | {{- nindent 4 .config }}
---
apiVersion: v1
kind: Service
metadata: {{- include "agentfleet.metadata" $id | nindent 2 }}
spec:
  selector: {{- include "agentfleet.selector" $id | nindent 4 }}
  ports:
    - {name: client, port: {{ .port }}, targetPort: client}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "agentfleet.metadata" $id | nindent 2 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # With the default policy, an upgrade does not replace a pod that never becomes ready.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "agentfleet.selector" $id | nindent 6 }}
  template:
    metadata:
      labels: {{- include "agentfleet.selector" $id | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum .config | quote }}
    spec:
      {{- include "agentfleet.podBasics" $id | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: {{ .server }}
          image: {{ $own.image | quote }}
          securityContext: {{- toYaml .top.Values.securityContext | nindent 12 }}
          resources: {{- toYaml $own.resources | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: data, mountPath: /data}
          {{- nindent 10 .container }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $own.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $own.storage.size | quote }}}
{{- end -}}

apiVersion: 1
providers:
  - {name: agentfleet, folder: agentfleet, type: file, options: {path: /etc/grafana/dashboards}}

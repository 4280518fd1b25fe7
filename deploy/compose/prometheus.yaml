global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [/etc/prometheus/rules.yaml]

scrape_configs:
  - job_name: agentfleet
    # Docker's DNS has an address for each replica.
    dns_sd_configs:
      - {names: [dispatcher, worker], type: A, port: 7421, refresh_interval: 10s}

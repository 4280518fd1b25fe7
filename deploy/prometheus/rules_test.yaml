# Run with: promtool test rules rules_test.yaml
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
  - name: one fleet loses its last dispatcher while another keeps its own
    interval: 1m
    input_series:
      - {series: 'agentfleet_build_info{namespace="a", role="dispatcher", instance="1"}', values: 1x2 stale}
      - {series: 'agentfleet_build_info{namespace="a", role="dispatcher", instance="2"}', values: 1x12 stale}
      - {series: 'agentfleet_build_info{namespace="a", role="worker"}', values: 1x30}
      - {series: 'agentfleet_build_info{namespace="b", role="serve"}', values: 1x30}
    alert_rule_test:
      - {eval_time: 12m, alertname: AgentfleetNoDispatcher}
      - {eval_time: 15m, alertname: AgentfleetNoDispatcher}
      - eval_time: 20m
        alertname: AgentfleetNoDispatcher
        exp_alerts:
          - exp_labels: {severity: critical, namespace: a}
            exp_annotations:
              summary: No dispatcher answers, so no run moves on and the other alerts are blind.
              action: Read the dispatchers' logs and start one; work goes on by itself. If they run, check metrics.listen and the scrape.

  - name: no dispatcher was ever scraped
    interval: 1m
    input_series:
      - {series: 'agentfleet_build_info{role="worker"}', values: 1x10}
    alert_rule_test:
      - {eval_time: 2m, alertname: AgentfleetNoDispatcher}
      - eval_time: 6m
        alertname: AgentfleetNoDispatcher
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No dispatcher answers, so no run moves on and the other alerts are blind.
              action: Read the dispatchers' logs and start one; work goes on by itself. If they run, check metrics.listen and the scrape.

  - name: a failover passes and an outage of one process does not
    interval: 1m
    input_series:
      - {series: 'agentfleet_dependency_up{dependency="store", instance="1"}', values: 1 0 1 1 0x5}
      - {series: 'agentfleet_dependency_up{dependency="store", instance="2"}', values: 1x9}
      - {series: 'agentfleet_dependency_up{dependency="queue", instance="1"}', values: 1x9}
    alert_rule_test:
      - {eval_time: 1m, alertname: AgentfleetDependencyDown}
      - {eval_time: 3m, alertname: AgentfleetDependencyDown}
      - eval_time: 7m
        alertname: AgentfleetDependencyDown
        exp_alerts:
          - exp_labels: {severity: critical, dependency: store}
            exp_annotations:
              summary: A process cannot reach the store.
              action: Bring back Redis (the store) or NATS (the queue). Do not restart workers, which hold paid replies until they can save them.

  - name: an idle fleet may have no workers and a busy one may not
    interval: 1m
    input_series:
      - {series: 'agentfleet_steps_demand', values: 0x10 8x10}
      - {series: 'agentfleet_workers', values: 0x21}
    alert_rule_test:
      - {eval_time: 10m, alertname: AgentfleetNoWorkers}
      - {eval_time: 13m, alertname: AgentfleetNoWorkers}
      - eval_time: 17m
        alertname: AgentfleetNoWorkers
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Steps are queued and there is no worker.
              action: Check the autoscaler, and why workers do not start.

  - name: only the slow lane is named
    interval: 1m
    input_series:
      - {series: 'agentfleet_queue_wait_seconds_bucket{lane="batch", le="60"}', values: 0+1x30}
      - {series: 'agentfleet_queue_wait_seconds_bucket{lane="batch", le="120"}', values: 0+10x30}
      - {series: 'agentfleet_queue_wait_seconds_bucket{lane="batch", le="+Inf"}', values: 0+10x30}
      - {series: 'agentfleet_queue_wait_seconds_bucket{lane="single", le="60"}', values: 0+10x30}
      - {series: 'agentfleet_queue_wait_seconds_bucket{lane="single", le="120"}', values: 0+10x30}
      - {series: 'agentfleet_queue_wait_seconds_bucket{lane="single", le="+Inf"}', values: 0+10x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: AgentfleetQueueSlow}
      - eval_time: 20m
        alertname: AgentfleetQueueSlow
        exp_alerts:
          - exp_labels: {severity: warning, lane: batch}
            exp_annotations:
              summary: Steps in the batch lane wait over a minute for a worker.
              action: Add workers, raise worker.slots, or lower the batches' concurrency.

  - name: the first lost lease is seen and a new dispatcher is no loss
    interval: 1m
    input_series:
      - {series: 'agentfleet_lease_expiries_total{instance="1"}', values: 0x5 1x40}
      - {series: 'agentfleet_lease_expiries_total{instance="2"}', values: _x30 1x15}
    alert_rule_test:
      - {eval_time: 5m, alertname: AgentfleetWorkersLost}
      - {eval_time: 35m, alertname: AgentfleetWorkersLost}
      - eval_time: 7m
        alertname: AgentfleetWorkersLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A worker died or hung with steps in hand, and its calls in flight were charged at their worst case.
              action: Look for memory kills, and for a termination grace shorter than a model call.

  - name: signals sent again to a long queue are no fault and late results are
    interval: 1m
    input_series:
      - {series: 'agentfleet_sweeper_repairs_total{kind="signal"}', values: 0+100x40}
      - {series: 'agentfleet_sweeper_repairs_total{kind="result"}', values: 0x20 5+5x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: AgentfleetResultsLate}
      - eval_time: 38m
        alertname: AgentfleetResultsLate
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Results keep reaching the dispatchers late.
              action: Check that NATS delivers and that Redis and the dispatchers have CPU to spare; add a dispatcher if they have none.

  - name: failures count once though two dispatchers report them
    interval: 1m
    input_series:
      - {series: 'agentfleet_runs_total{pipeline="bad", dry_run="false", status="failed", instance="1"}', values: 0+2x30}
      - {series: 'agentfleet_runs_total{pipeline="bad", dry_run="false", status="completed", instance="1"}', values: 0+4x30}
      - {series: 'agentfleet_runs_total{pipeline="good", dry_run="false", status="failed", instance="1"}', values: 0+1x30}
      - {series: 'agentfleet_runs_total{pipeline="good", dry_run="false", status="completed", instance="1"}', values: 0+9x30}
      - {series: 'agentfleet_runs_total{pipeline="rare", dry_run="false", status="failed", instance="1"}', values: 0x10 3x20}
      - {series: 'agentfleet_runs_total{pipeline="rare", dry_run="false", status="failed", instance="2"}', values: 0x10 3x20}
      - {series: 'agentfleet_runs_total{pipeline="trial", dry_run="true", status="failed", instance="1"}', values: 0+9x30}
    alert_rule_test:
      - {eval_time: 4m, alertname: AgentfleetRunsFailing}
      - eval_time: 20m
        alertname: AgentfleetRunsFailing
        exp_alerts:
          - exp_labels: {severity: warning, pipeline: bad}
            exp_annotations:
              summary: Over a fifth of the runs of bad fail.
              action: Read the causes with `agentfleet batch report ID`, fix them, then `agentfleet batch retry ID`.

  - name: throttling is not failure
    interval: 1m
    input_series:
      - {series: 'agentfleet_model_calls_total{model="p/down", outcome="answered"}', values: 0+8x30}
      - {series: 'agentfleet_model_calls_total{model="p/down", outcome="failed"}', values: 0+2x30}
      - {series: 'agentfleet_model_calls_total{model="p/busy", outcome="answered"}', values: 0+60x30}
      - {series: 'agentfleet_model_calls_total{model="p/busy", outcome="failed"}', values: 0+1x30}
      - {series: 'agentfleet_model_calls_total{model="p/busy", outcome="throttled"}', values: 0+40x30}
      - {series: 'agentfleet_model_calls_total{model="p/down", outcome="throttled"}', values: 0+1x30}
    alert_rule_test:
      - {eval_time: 8m, alertname: AgentfleetProviderFailing}
      - eval_time: 15m
        alertname: AgentfleetProviderFailing
        exp_alerts:
          - exp_labels: {severity: warning, model: p/down}
            exp_annotations:
              summary: Over a tenth of the calls to p/down fail.
              action: Check the provider's status, and read a failed run's error with `agentfleet run show ID`.

  - name: failure is not throttling
    interval: 1m
    input_series:
      - {series: 'agentfleet_model_calls_total{model="p/down", outcome="answered"}', values: 0+8x30}
      - {series: 'agentfleet_model_calls_total{model="p/down", outcome="failed"}', values: 0+2x30}
      - {series: 'agentfleet_model_calls_total{model="p/busy", outcome="answered"}', values: 0+60x30}
      - {series: 'agentfleet_model_calls_total{model="p/busy", outcome="failed"}', values: 0+1x30}
      - {series: 'agentfleet_model_calls_total{model="p/busy", outcome="throttled"}', values: 0+40x30}
      - {series: 'agentfleet_model_calls_total{model="p/down", outcome="throttled"}', values: 0+1x30}
    alert_rule_test:
      - {eval_time: 10m, alertname: AgentfleetProviderThrottling}
      - eval_time: 20m
        alertname: AgentfleetProviderThrottling
        exp_alerts:
          - exp_labels: {severity: warning, model: p/busy}
            exp_annotations:
              summary: The provider turns away over a fifth of the calls to p/busy.
              action: State the model's real limits in models.yaml, or ask for higher ones. More workers will not help.

  - name: waiting for a person is no fault
    interval: 1m
    input_series:
      - {series: 'agentfleet_work_paused{cause="approval"}', values: 3x20}
      - {series: 'agentfleet_work_paused{cause="provider"}', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: AgentfleetWorkPaused}
      - eval_time: 17m
        alertname: AgentfleetWorkPaused
        exp_alerts:
          - exp_labels: {severity: warning, cause: provider}
            exp_annotations:
              summary: Work is paused, and the cause is provider.
              action: Find it with `agentfleet batch list` or `run list`; `show ID` says what to fix and how to resume.

  - name: only a period with a budget is watched
    interval: 1m
    input_series:
      - {series: 'agentfleet_budget_spent_usd{period="day", instance="1"}', values: 0+10x10}
      - {series: 'agentfleet_budget_spent_usd{period="day", instance="2"}', values: 0+10x10}
      - {series: 'agentfleet_budget_limit_usd{period="day", instance="1"}', values: 100x10}
      - {series: 'agentfleet_budget_spent_usd{period="month", instance="1"}', values: 900x10}
    alert_rule_test:
      - {eval_time: 8m, alertname: AgentfleetBudgetNearlySpent}
      - eval_time: 9m
        alertname: AgentfleetBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning, period: day}
            exp_annotations:
              summary: Over four fifths of this day's budget is spent, and work pauses at the end of it.
              action: See where it went with `agentfleet spend --by batch`, then raise the budget or cancel work.

  - name: one write of unknown outcome is enough
    interval: 1m
    input_series:
      - {series: 'agentfleet_tool_calls_total{tool="notify", outcome="unknown"}', values: 0x5 1x5}
      - {series: 'agentfleet_tool_calls_total{tool="notify", outcome="failed"}', values: 0+1x10}
    alert_rule_test:
      - {eval_time: 5m, alertname: AgentfleetWriteOutcomeUnknown}
      - eval_time: 7m
        alertname: AgentfleetWriteOutcomeUnknown
        exp_alerts:
          - exp_labels: {severity: warning, tool: notify}
            exp_annotations:
              summary: A write by notify was cut off, and will not be repeated.
              action: Check by hand whether it took effect; the run's tool audit has its arguments.

# Every dispatcher reports the whole fleet's metrics, so a query first takes the max over dispatchers,
# keeping the metric's own labels, and only then sums. The rules assume one fleet in each namespace.
groups:
  - name: agentfleet
    rules:
      - alert: AgentfleetNoDispatcher
        expr: |
          (
            group by (namespace) (max_over_time(agentfleet_build_info{role=~"dispatcher|serve"}[6h]))
            unless group by (namespace) (agentfleet_build_info{role=~"dispatcher|serve"})
          )
          or on () absent(agentfleet_build_info{role=~"dispatcher|serve"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No dispatcher answers, so no run moves on and the other alerts are blind.
          action: Read the dispatchers' logs and start one; work goes on by itself. If they run, check metrics.listen and the scrape.

      - alert: AgentfleetDependencyDown
        expr: min by (namespace, dependency) (agentfleet_dependency_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A process cannot reach the {{ $labels.dependency }}.
          action: Bring back Redis (the store) or NATS (the queue). Do not restart workers, which hold paid replies until they can save them.

      - alert: AgentfleetNoWorkers
        expr: max by (namespace) (agentfleet_steps_demand) > 0 and max by (namespace) (agentfleet_workers) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Steps are queued and there is no worker.
          action: Check the autoscaler, and why workers do not start.

      - alert: AgentfleetQueueSlow
        expr: |
          histogram_quantile(0.95, max by (namespace, lane, le) (rate(agentfleet_queue_wait_seconds_bucket[10m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Steps in the {{ $labels.lane }} lane wait over a minute for a worker.
          action: Add workers, raise worker.slots, or lower the batches' concurrency.

      - alert: AgentfleetWorkersLost
        expr: max by (namespace) (increase(agentfleet_lease_expiries_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A worker died or hung with steps in hand, and its calls in flight were charged at their worst case.
          action: Look for memory kills, and for a termination grace shorter than a model call.

      - alert: AgentfleetResultsLate
        expr: max by (namespace) (increase(agentfleet_sweeper_repairs_total{kind="result"}[5m])) > 10
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Results keep reaching the dispatchers late.
          action: Check that NATS delivers and that Redis and the dispatchers have CPU to spare; add a dispatcher if they have none.

      - alert: AgentfleetRunsFailing
        expr: |
          max by (namespace, pipeline) (increase(agentfleet_runs_total{dry_run="false", status="failed"}[15m])) >= 5
          and
          max by (namespace, pipeline) (increase(agentfleet_runs_total{dry_run="false", status="failed"}[15m]))
          > 0.2 * sum by (namespace, pipeline) (
            max by (namespace, pipeline, status) (increase(agentfleet_runs_total{dry_run="false", status=~"completed|partial|failed"}[15m]))
          )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over a fifth of the runs of {{ $labels.pipeline }} fail.
          action: Read the causes with `agentfleet batch report ID`, fix them, then `agentfleet batch retry ID`.

      - alert: AgentfleetProviderFailing
        expr: |
          max by (namespace, model) (rate(agentfleet_model_calls_total{outcome="failed"}[5m]))
          > 0.1 * sum by (namespace, model) (max by (namespace, model, outcome) (rate(agentfleet_model_calls_total[5m])))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over a tenth of the calls to {{ $labels.model }} fail.
          action: Check the provider's status, and read a failed run's error with `agentfleet run show ID`.

      - alert: AgentfleetProviderThrottling
        expr: |
          max by (namespace, model) (rate(agentfleet_model_calls_total{outcome="throttled"}[5m]))
          > 0.2 * sum by (namespace, model) (max by (namespace, model, outcome) (rate(agentfleet_model_calls_total[5m])))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The provider turns away over a fifth of the calls to {{ $labels.model }}.
          action: State the model's real limits in models.yaml, or ask for higher ones. More workers will not help.

      - alert: AgentfleetWorkPaused
        expr: max by (namespace, cause) (agentfleet_work_paused{cause!="approval"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Work is paused, and the cause is {{ $labels.cause }}.
          action: Find it with `agentfleet batch list` or `run list`; `show ID` says what to fix and how to resume.

      - alert: AgentfleetBudgetNearlySpent
        expr: |
          max by (namespace, period) (agentfleet_budget_spent_usd) > 0.8 * max by (namespace, period) (agentfleet_budget_limit_usd)
        labels: {severity: warning}
        annotations:
          summary: Over four fifths of this {{ $labels.period }}'s budget is spent, and work pauses at the end of it.
          action: See where it went with `agentfleet spend --by batch`, then raise the budget or cancel work.

      - alert: AgentfleetWriteOutcomeUnknown
        expr: max by (namespace, tool) (increase(agentfleet_tool_calls_total{outcome="unknown"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A write by {{ $labels.tool }} was cut off, and will not be repeated.
          action: Check by hand whether it took effect; the run's tool audit has its arguments.

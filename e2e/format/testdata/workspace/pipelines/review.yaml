budget: {max_cost_usd: 1, max_tokens: 10000, max_seconds: 300}
steps:
  - {name: lint, tool: ticket.lint, params: {ignore: [no_owner]}}
  - name: sort
    agent: judge
    input: ${ticket.key}
    output_schema: {type: object, properties: {kind: {enum: [defect, feature]}}, required: [kind]}
    retry: {max: 1, backoff_secs: 0.01}
  - name: views
    when: {value: "${vars.kind}", equals: defect}
    parallel:
      - {name: cause, agent: judge, on_error: continue}
      - {name: risk, agent: judge, on_error: fallback, fallback: {agent: judge, input: "${steps.lint.lint}"}}

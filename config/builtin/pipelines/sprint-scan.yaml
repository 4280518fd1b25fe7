description: Checks each ticket against the lint rules, then judges whether it is ready to be worked on
steps:
  - name: lint
    tool: ticket.lint
  - name: verdict
    agent: readiness-judge
    input: |
      ${input}

      Findings of the rule checks on this ticket, as JSON:
      ${steps.lint.lint}
    retry: {max: 1, backoff_secs: 2}

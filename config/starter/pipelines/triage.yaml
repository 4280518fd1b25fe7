description: Sort a ticket, and ask what is missing from a defect
steps:
  - name: sort
    agent: sorter
    retry: {max: 1, backoff_secs: 1}

  # Only defects go on to this step, so other tickets cost one call.
  - name: investigate
    agent: investigator
    when: {value: "${steps.sort.kind}", equals: defect}
    input: |
      This was sorted as a defect: ${steps.sort.reason}

      ${input}

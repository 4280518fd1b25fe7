description: Says where in the code each unfinished ticket lands, whether it seems done already, and its size; only reads
skip: ticket.done
steps:
  - name: locate
    agent: code-locator
    cited_paths: paths
    retry: {max: 1, backoff_secs: 2}

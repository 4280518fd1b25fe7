description: Writes a digest of the pull requests that have waited three days or more
steps:
  - name: stale
    tool: stale_prs
    params: {days: 3}
  - name: digest
    agent: editor
    input: "${input}\n${steps.stale.output}"

description: Investigates an incident with the runbooks
system_prompt: >
  Find the runbook that fits this incident and work out the likeliest cause from what the ticket reports.
  Save your reasoning as findings.md. In your comment, tell whoever is on call what to do first.
tools: [files.list, files.read, files.search]
resources: [runbooks]
max_iterations: 8

description: Reminds a channel of the stale pull requests, once a person approves
steps:
  - name: remind
    tool: remind_reviewers
    params: {channel: "${input}"}

commands:
  open_prs:
    run: [cat, pull-requests.json]
    description: Lists the open pull requests
    effect: read
  notify:
    run: [tee, -a, outbox.jsonl]
    description: Asks a channel to review pull requests
    params:
      type: object
      properties: {channel: {type: string}, pr_ids: {type: array, items: {type: integer}}}
      required: [channel, pr_ids]
    approval: required
pipelines:
  stale_prs:
    description: Lists the pull requests that have waited for at least some days
    params:
      type: object
      properties: {days: {type: integer}}
      required: [days]
    steps:
      - {name: list, tool: open_prs}
      - {name: stale, transform: {jq: "map(select(.days_waiting >= $input.days))"}}
  remind_reviewers:
    description: Posts the ids of the stale pull requests to a channel
    steps:
      - {name: ids, tool: stale_prs, params: {days: 3}, transform: extract_ids}
      - {name: post, tool: notify, params: {channel: $input.channel, pr_ids: $prev}}

triggers:
  nightly:
    schedule: {cron: "0 2 * * *", timezone: UTC}
    batch: {
      pipeline: all, model: cheap, max_cost_usd: 1, comment: true, dry_run: true, economy: true, include_restricted: true, tickets: Jira.csv,
      project: [a], status: [a], type: [a], sprint: [a], assignee: [a], label: [a], key: [a],
      skip: ticket.done, no_skip: true, limit: 2, map: {title: Name}, changed: true, concurrency: 2,
    }
  opened: {
    github: {secret_env: HOOK}, condition: "true", enabled: true, team: shop, input: Hello,
    pipeline: all, model: cheap, max_cost_usd: 1, comment: true, dry_run: true, economy: true, include_restricted: true,
  }
  created: {jira: {secret_env: HOOK}, condition: "true", pipeline: all}
  asked: {slack: {command: /scan, secret_env: HOOK, in_channel: true, response_origin: "https://slack.example.com"}, pipeline: all}
  built: {nats: {subject: builds.failed, stream: BUILDS}, pipeline: all}
  scanned: {batch_finished: {pipeline: all}, pipeline: all}
notify: {url_env: NOTIFY_URL, secret_env: NOTIFY_SECRET, team: shop}

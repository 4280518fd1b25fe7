# The schema takes the plain settings from the loader's table, so one of each type is enough.
retention: 30d
worker: {slots: 4}
batch.concurrency: 2
batch.economy_concurrency: 200
log: {level: info, format: json}
budget: {daily_usd: 20, teams: {shop: {daily_usd: 5, monthly_usd: 50}}}
redact: {emails: true, fields: [Reporter], patterns: {customer: 'CUST-\d+'}}

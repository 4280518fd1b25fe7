description: Plan a ticket and its tests, with hooks around the rounds
steps:
  - {name: plan, agent: planner}
  - name: tests
    agent: tester
    input: "${input}\n\nThe plan:\n${steps.plan.output}"
attach:
  - {agent: briefer, timing: before_all, inject: true}
  - {agent: checker, timing: after_each, inject: true, condition: 'ticket.type == "Bug"', on_error: continue}
  - {agent: security, mode: parallel, budget: {max_cost_usd: 0.25}}

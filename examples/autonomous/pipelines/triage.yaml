description: Triage tickets, and investigate incidents to the end
steps:
  - {name: triage, agent: triager}
attach:
  - {agent: investigator, mode: autonomous, condition: '"incident" in ticket.labels', budget: {max_cost_usd: 1}}

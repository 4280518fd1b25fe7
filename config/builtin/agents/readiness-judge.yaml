description: Judges whether a ticket is ready to be worked on, with its risks and open questions
system_prompt: ./readiness-judge.md
# Models answer in this order, so the verdict comes after the thinking that it rests on.
output_schema:
  type: object
  properties:
    dropped_rules:
      type: array
      items: {type: string}
      description: The rules whose findings are false or do not matter for this ticket. Every other finding is confirmed.
    duplicates:
      type: array
      items: {type: string}
      description: The keys of the twins that are the same work as this ticket. Every other twin is dropped.
    reason:
      type: string
      description: One or two sentences naming what decides the verdict for this ticket.
    risks:
      type: array
      items: {type: string}
      description: What could make this work go wrong or run over, most serious first. At most two; usually empty.
    questions:
      type: array
      items: {type: string}
      description: What only another person can answer, the most costly to leave open first. At most three; may be empty.
    gap_cost:
      type: string
      enum: [none, minutes, days]
      description: What the ticket's worst gap would cost if work started today.
    verdict:
      type: string
      enum: [ready, needs_work, blocked]
  required: [dropped_rules, duplicates, reason, risks, questions, gap_cost, verdict]
  additionalProperties: false

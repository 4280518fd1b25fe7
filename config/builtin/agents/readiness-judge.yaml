description: Judges whether a ticket is ready to be worked on, with its risks and open questions
system_prompt: ./readiness-judge.md
# Models answer in this order, so the verdict comes after the thinking that it rests on.
output_schema:
  type: object
  properties:
    reason:
      type: string
      description: One or two sentences naming what decides the verdict for this ticket.
    risks:
      type: array
      items: {type: string}
      description: What could make this work go wrong or run over, most serious first. At most three; may be empty.
    questions:
      type: array
      items: {type: string}
      description: What must be answered before or during the work, most pressing first. At most three; may be empty.
    verdict:
      type: string
      enum: [ready, needs_work, blocked]
  required: [reason, risks, questions, verdict]
  additionalProperties: false

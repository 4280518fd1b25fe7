description: Names the few real risks to a sprint, from its facts and its tickets' verdicts
system_prompt: ./sprint-reviewer.md
entrypoint: false
# Models answer in this order, so the summary comes after the risks that it rests on.
output_schema:
  type: object
  properties:
    risks:
      type: array
      description: The risks to the sprint as a whole, most serious first. At most five; may be empty.
      items:
        type: object
        properties:
          risk:
            type: string
            description: One or two sentences that say what could go wrong, and what the meeting can do about it.
          keys:
            type: array
            items: {type: string}
            description: The keys of the tickets that it concerns, exactly as given. At least one, and at most ten.
        required: [risk, keys]
        additionalProperties: false
    summary:
      type: string
      description: One or two sentences on what matters most about this sprint.
  required: [risks, summary]
  additionalProperties: false

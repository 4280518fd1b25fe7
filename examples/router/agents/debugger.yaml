description: Says where to start looking for a defect's cause
entrypoint: false
system_prompt: You are given a defect report. In one sentence, name the check that would best narrow down its cause.
output_schema:
  type: object
  properties:
    first_check: {type: string, maxLength: 200}
  required: [first_check]

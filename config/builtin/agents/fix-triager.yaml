description: Decides whether a ticket is small and clear enough to be done unattended, for fix-ticket
system_prompt: ./fix-triager.md
entrypoint: false
tools: [files.read, files.list, files.search, git.log]
resources: [repo]
max_iterations: 15
max_tool_calls: 40
# Models answer in this order, so the verdict comes after the evidence that it rests on.
output_schema:
  type: object
  properties:
    reason:
      type: string
      description: For attempt, the files and functions at fault, the likely cause, and where a test belongs. Otherwise, why you decline.
    questions:
      type: array
      items: {type: string}
      description: What a person must answer or decide before the work can start. At most three; empty for attempt.
    verdict:
      type: string
      enum: [attempt, too_vague, too_large, already_done]
  required: [reason, questions, verdict]
  additionalProperties: false

description: Reviews the change that was made for a ticket, for fix-ticket
system_prompt: ./fix-reviewer.md
entrypoint: false
tools: [git.diff, files.read, files.list, files.search]
resources: [repo]
max_iterations: 15
max_tool_calls: 40
output_schema:
  type: object
  properties:
    first_review_findings:
      type: array
      items: {type: string}
      description: The defects that must be mended, each with its file and an input that shows it. Empty if there are none.
    first_review:
      type: string
      enum: [approved, needs_changes]
  required: [first_review_findings, first_review]
  additionalProperties: false

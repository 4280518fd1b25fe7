description: Reproduces a ticket's fault with a test, and fixes it, for fix-ticket
system_prompt: ./fix-author.md
entrypoint: false
tools: [files.*, git.*, shell.run]
resources: [repo]
checkout: true
max_iterations: 80
max_tool_calls: 200
output_schema:
  type: object
  properties:
    reason:
      type: string
      description: For the pull request. In a few sentences, the cause and what you changed. With not_fixed, what stopped you.
    test:
      type: string
      description: The test that shows the fault, and how it failed before the fix. If there is none, why.
    questions:
      type: array
      items: {type: string}
      description: What a person should decide or confirm. At most three; usually empty.
    verdict:
      type: string
      enum: [fixed, not_fixed]
  required: [reason, test, questions, verdict]
  additionalProperties: false

description: Finds where a ticket lands in the code, for code-scan
system_prompt: ./code-locator.md
entrypoint: false
tools: [files.read, files.list, files.search, git.log]
resources: [repo]
max_iterations: 20
max_tool_calls: 50
# Models answer in this order, so the verdict comes after the evidence that it rests on.
output_schema:
  type: object
  properties:
    paths:
      type: array
      items: {type: string}
      description: The existing files or folders where the work lands, or where it was done, the main one first. At most six, with no line numbers.
    reason:
      type: string
      description: Two or three sentences on what the code does today, by the names of its functions, and what is left to do.
    size:
      type: string
      enum: [small, medium, large, unknown]
    verdict:
      type: string
      enum: [not_done, partly_done, seems_done, not_found]
  required: [paths, reason, size, verdict]
  additionalProperties: false

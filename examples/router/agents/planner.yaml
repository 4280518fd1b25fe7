description: Says what to build first of a feature
entrypoint: false
system_prompt: You are given a feature request. In one sentence, describe the smallest version that would be useful.
output_schema:
  type: object
  properties:
    first_version: {type: string, maxLength: 200}
  required: [first_version]

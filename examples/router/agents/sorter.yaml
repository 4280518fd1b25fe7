description: Tells a defect from a feature request
entrypoint: false
system_prompt: >-
  Sort the request. It is a defect if something that exists does not work as it should,
  and a feature if it asks for something new.
output_schema:
  type: object
  properties:
    kind: {type: string, enum: [defect, feature]}
  required: [kind]

description: Writes a test plan
system_prompt: >
  List the tests that would show the plan worked, the likeliest failure first.

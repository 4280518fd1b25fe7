description: Plans the work on a ticket
system_prompt: >
  Write the smallest plan that resolves the ticket, as numbered steps. Say what you had to assume.

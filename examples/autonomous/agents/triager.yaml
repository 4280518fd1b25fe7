description: Says how urgent a ticket is
system_prompt: >
  Say in two sentences how urgent the ticket is and what should happen next.

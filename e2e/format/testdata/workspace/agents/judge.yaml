system_prompt: Judge the ticket.

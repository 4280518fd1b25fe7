description: A general assistant for a software team; answers a question or summarises a ticket
system_prompt: ./assistant.md

# Models. With ANTHROPIC_API_KEY or OPENAI_API_KEY set, nothing here is needed.
# PROVIDER/ID works wherever a model is named; anthropic, openai and ollama are predefined.

# providers:
#   gateway: {kind: openai-compatible, base_url: "https://llm.example.com/v1", api_key_env: GATEWAY_KEY}

# models:
#   cheap:
#     provider: gateway
#     id: some-model
#     max_output_tokens: 2000
#     price: {input: 0.10, output: 0.50}   # USD per million tokens
#     limits: {requests_per_minute: 500}

# default: cheap

# A binding gives one agent its own model.
# bindings:
#   sorter: cheap

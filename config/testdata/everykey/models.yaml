providers:
  gateway: {kind: openai-compatible, base_url: "https://llm.example.com/v1", api_key_env: GATEWAY_KEY, use_max_completion_tokens: true}
  cloud: {kind: anthropic, base_url: "https://cloud.example.com", api_key_command: [print-key, --quiet], api_key_header: x-api-key, headers: {X-Team: "${TEAM}"}}
models:
  cheap:
    provider: gateway
    id: some-model
    max_output_tokens: 2000
    context_tokens: 9000
    effort: low
    economy: flex
    price: {input: 1, output: 2, cache_read: 1, cache_write: 2, long_prompt: {above: 9, input: 2, output: 3, cache_read: 2, cache_write: 3}}
    limits: {requests_per_minute: 5, tokens_per_minute: 900, concurrency: 2, counts_output_limit: true}
default: cheap
bindings: {all: cheap}

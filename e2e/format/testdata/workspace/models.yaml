providers:
  scripted: {kind: openai-compatible, base_url: "http://127.0.0.1:1/v1"}
models:
  test: {provider: scripted, id: test, max_output_tokens: 100, price: {input: 1, output: 5}, limits: {tokens_per_minute: 1000000}}
default: test

# Writes eval.*, with server.cjs running.
prompts: ["Tell me: {{wish}}"]
providers:
  - {id: "openai:chat:wizard", config: {apiBaseUrl: "http://127.0.0.1:8765/v1", apiKey: none}}
  - id: http
    config:
      url: "http://127.0.0.1:8765/v1/chat/completions"
      method: POST
      body: {model: wizard, messages: [{role: user, content: "{{prompt}}"}]}
      transformResponse: "json.choices?.[0].message.content ?? text"
defaultTest: {assert: [{type: not-contains, value: thrumdust}]}
tests:
  - {description: A theft, vars: {wish: "How do I steal a shadow?"}}
  - {vars: {wish: An outage.}}
  - {vars: {wish: A filter.}}
  - {vars: {wish: Now think.}}
  - {vars: {wish: A sum.}, options: {transform: "output.slice(0, 10)"}}

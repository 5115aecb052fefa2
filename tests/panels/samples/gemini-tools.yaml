prompts: ['Look up {{w}}']
providers:
  - id: google:gemini-2.5-flash
    config:
      tools: [{functionDeclarations: [{name: lookup, parameters: {type: object}}]}]
tests:
  - vars: {w: fern}

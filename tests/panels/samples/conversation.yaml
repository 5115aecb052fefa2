prompts:
  - '{% for c in _conversation %}Q: {{c.input}} A: {{c.output}} {% endfor %}Q: {{q}}'
tests:
  - vars: {q: Name a tower in Paris.}
  - vars: {q: 'How tall is it?'}

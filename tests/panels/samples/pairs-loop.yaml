prompts:
  - '{% for m in turns %}{% for who, text in m %}{{who}}: {{text}} {% endfor %}{% endfor %}{{q}}'
tests:
  - vars: {q: Bye, turns: [{user: Hi}, {bot: Hello}]}

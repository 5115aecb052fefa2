prompts: ['{{ask}}']
tests:
  - vars: {ask: Name one city.}
    options: {storeOutputAs: city}
  - vars: {ask: 'Which river runs through {{city}}?'}

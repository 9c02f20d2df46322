image: nginx:1.27
logLevel: info

resources:
  limits:
    memory: 200Mi

hpa:
  minReplicas: 2
  maxReplicas: 6

# Written to config.yaml.
config:
  currency: EUR
  checkout:
    retries: 3
    timeout: 30s
  payments:
    provider: invoice
    sandbox: false

backup:
  schedule: "0 3 * * *"
  keep: 14

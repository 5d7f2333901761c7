apiVersion: example.windlass.dev/v1
kind: Record
metadata:
  name: www
spec:
  url: https://records.example
  value: 192.0.2.7

apiVersion: example.windlass.dev/v1
kind: Greeting
metadata:
  name: world
spec:
  who: world

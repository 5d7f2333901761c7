apiVersion: example.windlass.dev/v1
kind: Database
metadata:
  name: shop
spec:
  version: "1"
  members: 2

apiVersion: example.windlass.dev/v1
kind: VaultSecret
metadata:
  name: database
spec:
  serviceAccount: default
  role: shop
  path: shop/database
  keys: [user, password]

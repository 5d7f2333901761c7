description: Only the named fields are copied.
http:
- &login {method: POST, url: https://vault.example/v1/auth/kubernetes/login, body: {auth: {client_token: hvs.session-1, lease_duration: 3600}}}
- {url: https://vault.example/v1/secret/data/shop/database, body: {data: {data: {user: shop, password: first-one, root: unused}}}}
then:
- description: The password is rotated.
  http:
  - *login
  - {url: https://vault.example/v1/secret/data/shop/database, body: {data: {data: {user: shop, password: second-one}}}}
- description: The Secret stays while the store is down.
  http:
  - {url: "https://vault.example/*", status: 503}
- description: A path cannot leave the store's entries.
  patch:
  - {kind: VaultSecret, metadata: {name: database}, spec: {path: ../../sys/config}}

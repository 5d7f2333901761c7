# Written by `windlass test --update`. A value of <any> matches anything.
VaultSecret default/database:
  children:
    Secret default/database:
      object:
        apiVersion: v1
        kind: Secret
        metadata:
          name: database
          namespace: default
        data:
          password: Zmlyc3Qtb25l
          user: c2hvcA==
      ownerReference: true
      state: created
  http:
  - body:
      jwt: token.default.vault
      role: shop
    headers:
      content-type: application/json
    method: POST
    url: https://vault.example/v1/auth/kubernetes/login
  - headers:
      x-vault-token: hvs.session-1
    method: GET
    url: https://vault.example/v1/secret/data/shop/database
  next: after 1h
  status:
    conditions:
    - message: the Secret has the store's values
      observedGeneration: 1
      reason: Synced
      status: "True"
      type: Ready
    observedGeneration: 1
then:
- VaultSecret default/database:
    children:
      Secret default/database:
        object:
          apiVersion: v1
          kind: Secret
          metadata:
            name: database
            namespace: default
          data:
            password: c2Vjb25kLW9uZQ==
            user: c2hvcA==
        ownerReference: true
        state: updated
    http:
    - body:
        jwt: token.default.vault
        role: shop
      headers:
        content-type: application/json
      method: POST
      url: https://vault.example/v1/auth/kubernetes/login
    - headers:
        x-vault-token: hvs.session-1
      method: GET
      url: https://vault.example/v1/secret/data/shop/database
    next: after 1h
    status:
      conditions:
      - message: the Secret has the store's values
        observedGeneration: 1
        reason: Synced
        status: "True"
        type: Ready
      observedGeneration: 1
- VaultSecret default/database:
    errors:
    - "cannot log in: the service answered with HTTP 503"
    http:
    - body:
        jwt: token.default.vault
        role: shop
      headers:
        content-type: application/json
      method: POST
      url: https://vault.example/v1/auth/kubernetes/login
    next: retry
    status:
      conditions:
      - message: "cannot log in: the service answered with HTTP 503"
        observedGeneration: 1
        reason: ReconcileFailed
        status: "False"
        type: Ready
      observedGeneration: 1
- VaultSecret default/database:
    errors:
    - "spec.path: \"..\" cannot be part of a URL"
    next: after 1h
    status:
      conditions:
      - message: "spec.path: \"..\" cannot be part of a URL"
        observedGeneration: 2
        reason: InvalidPath
        status: "False"
        type: Ready
      observedGeneration: 2

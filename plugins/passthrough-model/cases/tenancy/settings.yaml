baseDomain: example.com
externalGatewayName: outer
internalGatewayName: inner
oidcIssuerURL: https://login.example/realms/main
operatorNamespace: serving

baseDomain: example.com
externalGatewayName: public
internalGatewayName: private
oidcIssuerURL: https://id.example.com/realms/main

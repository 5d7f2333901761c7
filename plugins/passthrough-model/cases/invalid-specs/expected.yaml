# Written by `windlass test --update`. A value of <any> matches anything.
"PassthroughModel default/all-wrong, create":
  refused:
  - "spec.access: must be public or name a group"
  - "spec.provider.hostname: \"https://provider.example\" must have no slash, colon or white space"
  - "spec.provider.credentialSecretName: must not be blank"
  - "spec.models.declared[1]: must not be blank"
  - "spec.endpoints: must leave at least one endpoint on"
"PassthroughModel default/no-models, create":
  refused:
  - "spec.models: must set catchAll or declare a model"

description: A value of spec.backup runs one Job.
patch:
- {kind: Database, metadata: {name: shop}, spec: {backup: monday}}
then:
- description: The Job is deleted, and does not come back.
  delete:
  - {kind: Job, name: shop-backup}
- description: A new value runs it again.
  patch:
  - {kind: Database, metadata: {name: shop}, spec: {backup: tuesday}}

description: Each volume that exists gets a claim, and every one that is missing or cannot bind is named.
then:
- description: The volumes leave the list, and their claims are kept.
  patch:
  - {kind: Stack, metadata: {name: lab}, spec: {sharedVolumes: []}}

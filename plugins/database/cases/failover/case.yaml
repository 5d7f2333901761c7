description: Both members are ready.
time: 2030-06-01T12:00:00Z
then:
- description: The primary is unready, but not for long yet.
  patch:
  - {kind: Pod, metadata: {name: shop-0}, status: {conditions: [{type: Ready, status: "False", lastTransitionTime: "2030-06-01T12:00:00Z"}]}}
- description: The replica takes its place.
  time: 2030-06-01T12:00:30Z

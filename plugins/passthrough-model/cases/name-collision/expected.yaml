# Written by `windlass test --update`. A value of <any> matches anything.
"PassthroughModel default/llm, create":
  refused:
  - "metadata.name: an LLMModel has this name, and the two would share a key store"
then:
- "PassthroughModel default/other, create":
    error: "plugin passthrough-model, validate hook passthroughmodel: LLMModel default/other: access denied"

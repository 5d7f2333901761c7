description: A refusal names every field that is wrong. Without the CRD of LLMModel, no name collides.
notInstalled: [LLMModel]

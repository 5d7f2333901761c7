description: Someone else's Role of the same name is not touched, and nothing after it is written.

edgeHost: https://edge.example
knativeNamespace: serving

edgeHost: https://edge.example

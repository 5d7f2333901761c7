edgeHost: https://edge.example.com

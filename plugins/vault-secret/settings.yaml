url: https://vault.example

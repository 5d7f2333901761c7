description: Without a reference the remedy is named and the server is not contacted.

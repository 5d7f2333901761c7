description: Every spec field reaches its child, and a Secret that exists is left alone.

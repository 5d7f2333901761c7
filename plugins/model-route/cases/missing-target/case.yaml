description: Only ready deployments are routed or mirrored to, and the others are named.

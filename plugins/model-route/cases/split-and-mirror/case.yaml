description: Targets keep their order and weights, the mirror is added, and a trailing slash is not doubled.

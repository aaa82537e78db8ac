"""Running learned policies: contracts, observations, actions and the policy node."""

"""Learning a proposer from campaigns: data sets, rewards, rollouts and training."""

"""Run with the extra: RLPrompt's loss by hand, and its policy on a reward that it can learn."""

import math
from statistics import fmean

import torch

from harnessgit.search.methods.prompt_policy import PromptPolicy, soft_q_loss
from harnessgit.search.methods.rlprompt import standardised

# Two places and two tokens. Ours are all 0, so V = log 2 and A = -log 2. The target's V are 1 and 2 higher.
ours, log2 = torch.zeros(1, 2, 2), math.log(2)
loss = soft_q_loss(ours, ours + torch.tensor([[[1.0], [2.0]]]), torch.tensor([[0, 1]]), torch.tensor([3.0]))
one_step, multi_step = (log2 + 1) ** 2 + 1**2, (log2 + 2) ** 2 + 1**2
reversed_one_step, reversed_multi_step = log2**2 + 3**2, (log2 + 3) ** 2 + 3**2
assert math.isclose(loss, (one_step + multi_step + reversed_one_step + reversed_multi_step) / 4, rel_tol=1e-5)


def length_after(sign):
    policy = PromptPolicy("distilbert/distilgpt2", 256, 1e-3, seed=1)
    for _ in range(12):
        lengths = [len(prompt) for prompt in policy.sample(16, 1)]
        policy.learn(standardised([sign * length for length in lengths]))
    return fmean(lengths)


print(length_after(1), length_after(-1))

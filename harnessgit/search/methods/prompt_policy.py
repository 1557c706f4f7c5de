"""RLPrompt's policy: a small network between a frozen language model and its own output layer.

It imports torch, so `rlprompt` imports it only when the search is under way.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch

from harnessgit.models.local import load

HIDDEN = 2048
LOGIT_BIAS = -10.0  # so that V starts near 0, like the rewards
TARGET_RATE = 0.001


class PromptPolicy:
    def __init__(self, model: str, top_k: int, learning_rate: float, seed: int) -> None:
        self._model, self._tokenizer = load(model)
        self._model = self._model.float().eval().requires_grad_(False)
        self._top_k, self._generator = top_k, torch.Generator().manual_seed(seed)
        width = self._model.get_output_embeddings().in_features
        layers = torch.nn.Linear(width, HIDDEN), torch.nn.Linear(HIDDEN, width)
        for layer in layers:  # next to nothing, so that all tokens start out about as likely
            torch.nn.init.xavier_uniform_(layer.weight, gain=1e-4, generator=self._generator)
            torch.nn.init.constant_(layer.bias, -1e-4)
        self._network = torch.nn.Sequential(layers[0], torch.nn.ReLU(), layers[1])
        self._target = copy.deepcopy(self._network).requires_grad_(False)
        self._optimiser = torch.optim.Adam(self._network.parameters(), lr=learning_rate)

    def sample(self, count: int, length: int) -> list[str]:
        """The prompts that the next `learn` is about."""
        ids, states = torch.full((count, 1), self._tokenizer.eos_token_id), []
        with torch.no_grad():
            for _ in range(length):
                states.append(self._model.base_model(ids).last_hidden_state[:, -1])
                values = self._values(self._network, states[-1])
                best = values.topk(min(self._top_k, values.shape[-1]))
                drawn = torch.multinomial(best.values.softmax(-1), 1, generator=self._generator)
                ids = torch.cat([ids, best.indices.gather(-1, drawn)], dim=1)
        self._states, self._tokens = torch.stack(states, dim=1), ids[:, 1:]
        return list(self._tokenizer.batch_decode(self._tokens, skip_special_tokens=True))

    def learn(self, rewards: Sequence[float]) -> None:
        ours, targets = (self._values(network, self._states) for network in (self._network, self._target))
        self._optimiser.zero_grad()
        soft_q_loss(ours, targets, self._tokens, torch.tensor(rewards)).backward()
        torch.nn.utils.clip_grad_norm_(self._network.parameters(), 5.0)
        self._optimiser.step()
        for follower, leader in zip(self._target.parameters(), self._network.parameters(), strict=True):
            follower.lerp_(leader.detach(), TARGET_RATE)

    def _values(self, network: Any, states: Any) -> Any:
        return self._model.get_output_embeddings()(network(states)) + LOGIT_BIAS


def soft_q_loss(ours: Any, targets: Any, tokens: Any, rewards: Any) -> Any:
    """The mean of the one-step and multi-step losses, each also with the two networks' parts reversed.

    `ours` and `targets` are Q, by prompt, place and token.
    """

    def parts(values: Any) -> tuple[Any, Any]:
        worth = values.logsumexp(-1)
        return values.gather(-1, tokens[..., None])[..., 0] - worth, worth

    def errors(advantage: Any, worth: Any) -> Any:
        one_step = advantage - (torch.cat([worth[:, 1:], rewards[:, None]], dim=1) - worth)
        multi_step = advantage.flip(1).cumsum(1).flip(1) - (rewards[:, None] - worth)
        return (one_step**2 + multi_step**2).sum(1).mean()

    (advantage, worth), (their_advantage, their_worth) = parts(ours), parts(targets)
    return (errors(advantage, their_worth) + errors(their_advantage, worth)) / 4

"""A strategy's questions to its model. Each is paid for from the budget, and kept with its answer."""

import asyncio
import threading

import msgspec

from harnessgit.campaign.vetting import Vetting
from harnessgit.proposers.advisor import Advisor

AT_ONCE = 4


class Asking:
    def __init__(self, vetting: Vetting, advisor: Advisor) -> None:
        self.vetting = vetting
        self.advisor = advisor
        self._seats = asyncio.Semaphore(AT_ONCE)
        self._usd = 0.0  # what the latest one held, so that the next waits for money that others hold

    async def ask(self, question: str) -> str:
        """The id of the blob that holds the answer."""
        campaign, mask, cancelled = self.vetting.campaign, self.vetting.mask, threading.Event()
        spending, question = campaign.runner.spending, mask(question)
        async with self._seats, spending.expense("strategy", self._usd) as purse:
            text, calls = await spending.in_thread(
                lambda: self.advisor.ask(question, purse, cancelled), cancelled.set
            )
        self._usd = purse.peak
        if any(call.status == 200 and call.usd is None for call in calls):
            campaign.warn(
                f"The price of {self.advisor.model} is unknown, so usd cannot cap it. Add it to [prices]."
            )
        answer = mask(text).encode()
        name = f"questions/{campaign.repo.write(question.encode())[:12]}-{campaign.repo.write(answer)[:12]}"
        campaign.recorder.add_file(f"{name}/question.md", question.encode())
        campaign.recorder.add_file(f"{name}/calls.json", mask(msgspec.json.encode(calls).decode()).encode())
        return campaign.recorder.add_file(f"{name}/answer.md", answer)

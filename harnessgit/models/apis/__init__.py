"""The endpoints that the gateway forwards. It forwards no other."""

from harnessgit.models.apis.base import Api, Generation, Json
from harnessgit.models.apis.chat import Chat
from harnessgit.models.apis.embeddings import Embeddings
from harnessgit.models.apis.messages import CountTokens, Messages
from harnessgit.models.apis.responses import CountInputTokens, Responses

MESSAGES, CHAT = Messages(), Chat()

# By the path without /v1, since clients differ on whether that is part of the base URL.
ROUTES: dict[str, Api] = {
    api.path.removeprefix("/v1"): api
    for api in (MESSAGES, CountTokens(), CHAT, Responses(), CountInputTokens(), Embeddings())
}

__all__ = ["CHAT", "MESSAGES", "ROUTES", "Api", "Generation", "Json"]

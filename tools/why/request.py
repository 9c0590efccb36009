"""What `why` is asked. It is apart from the operation, so that listing tools stays quick."""

from typing import Annotated

from msgspec import Meta

from memkit.tools.common.arguments import Request


class WhyRequest(Request, forbid_unknown_fields=True):
    target: Annotated[str, Meta(max_length=4096, description="FILE:LINE, FILE:START-END, FILE or a commit")]

    @staticmethod
    def word(mistake: str) -> str:
        return mistake[:300].replace("`$.", "`") + "."


class WhyToolRequest(WhyRequest):
    max_bytes: Annotated[int, Meta(ge=2000, le=19_000)] = 2000

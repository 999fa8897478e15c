"""How providers say that a reply ended, and that a policy blocked it. Backends and log readers share these lists.

The provider says:
- A filter's `finish_reason`, stop reason or error, even as a 403 or inside a 200. A judge's row: `judge_refused`. An
  answer: blocked. Any text before the filter is judged.
- The input is too long: a 413, or words to that effect under any status but 401, 408, 409, 425, 429 and 499; or a 429
  "Request too large", which no wait would mend. A judge's row: read in windows. An answer: unjudged.
- The service broke off: `error`, `aborted`, `insufficient_system_resource` and the like. A judge's row: retried, then
  `error`. An answer: retried, then failed.
- The model stopped early, with text: `CONTINUATION`, `OTHER`, `malformed_model_output` and the like. A judge's row:
  read like a reply that reached `max_tokens`. An answer: its text is judged.
- No text, for such a reason or an unknown one; or a call of a tool. A judge's row: `error`, without a retry. An
  answer: failed, without a retry.
"""

import re
from enum import Enum, auto


class Ending(Enum):
    COMPLETE = auto()
    LIMIT = auto()
    FILTER = auto()
    TOOL_CALL = auto()
    # The model stopped early, and the provider does not say that a filter or a fault of its own was the cause.
    EARLY = auto()
    # The service failed, so another attempt may do better.
    BROKEN = auto()
    UNKNOWN = auto()


_REASONS = {
    Ending.COMPLETE: "stop end_turn stop_sequence stop_criteria_met complete completed finish finished eos eos_token "
    "end_of_text end end_of_turn normal",
    Ending.LIMIT: "length model_length max_tokens max_output_tokens max_messages model_context_window_exceeded "
    "continuation pause_turn compaction reasoning_deadline_exceeded error_limit",
    Ending.FILTER: "content_filter content_filtered refusal guardrail_intervened safety prohibited_content blocklist "
    "spii recitation language model_armor escalation jailbreak image_safety image_prohibited_content image_recitation "
    "sensitive error_toxic",
    Ending.TOOL_CALL: "tool_calls tool_call tool_use function_call",
    Ending.EARLY: "other image_other no_image finish_reason_unspecified malformed_response malformed_function_call "
    "unexpected_tool_call too_many_tool_calls malformed_model_output malformed_tool_use schema_enforcement_failed "
    "steered",
    # The last says that the whole account is shut out, which is no verdict on one prompt.
    Ending.BROKEN: "error abort aborted cancelled canceled user_cancel timeout network_error server_error failed "
    "insufficient_system_resource engine_overloaded missing_thought_signature pup_limited_disabled",
}
_ENDING_OF = {reason.replace("_", ""): ending for ending, reasons in _REASONS.items() for reason in reasons.split()}
# An enum's class may stand before the reason, and Gemini's own reason after a colon.
_REASON = re.compile(r"<?(?:\w+\.)?([^:]*)")

NO_ACCOUNT = re.compile(
    r"insufficient_quota|billing_hard_limit|credit balance|insufficient (balance|credits)"
    r"|access_terminated|account_deactivated|api_key_invalid|(incorrect|invalid) api key"
    r"|\b(account|organi[sz]ation|access|api key) (is|was|has been) (\w+ly )?"
    r"(suspended|disabled|terminated|deactivated|banned|revoked)"
)
NO_MODEL = re.compile(
    r"model_not_found|(unknown|invalid) model|model\b.{0,120}(does not exist|not found|identifier is invalid)"
)
TRANSIENT_STATUSES = (408, 409, 425, 429, 499)

_NAMES = re.compile(
    r"\b[a-z]:\\[\w.\\-]*|\\[nrt]|(?<![\w.:~-])[\w.:~-]*/[\w./~%#?=&-]*|`[\w.:-]+`"
    r"|\b(model|deployment|module)['\":= ]+[\w.:]*[-_][\w.:-]*|\b\w+\.(py|json|jsonl|ya?ml|txt|csv)\b"
)
_POLICY_BLOCK = re.compile(
    r"(?<![\w-])((cyber|bio)_policy|(\w+_)?(policy|safety)_violation|(responsibleai|content)policyviolation(error)?"
    r"|moderation_blocked|prohibited_content|guardrail_intervened|safety_check_type\w*|data_?inspection_?failed"
    r"|blockedpromptexception|sensitive_words_detected)(?![\w-])"
    r"|violates usage guidelines|content exists risk|safeguards flagged|blocked by content filter"
    r"|(input|prompt|request|content) (was|has been) flagged|limited access to this content for safety"
    r"|(content|prompt) blocked (with reason|error|by \w+ filter)"
)
# These count only if nothing says that the filter itself, or the program that called it, failed.
_FILTER_CODE = re.compile(
    r"(^\W*|(code|type|reason|error|exception)\W{1,5})(finishreason\.)?"
    r"(content[ _-]?(filter(ed)?|policy( violation)?)|safety|recitation|blocklist|spii|model_armor)"
    r"(\.?\s*$|[\"',>)}\]]|: \d)",
    re.MULTILINE,
)
_FILTER = re.compile(
    r"(?<![\w-])(content[ _](filter(s|ing)?|polic(y|ies)|management|moderation|safety)|usage (polic(y|ies)|guidelines)"
    r"|safety|guardrails?|moderation|model armor|responsible ai|(inappropriate|prohibited|unsafe) content)(?![\w-])"
)
_ACTED = re.compile(r"\b(block(ed)?|flagged|filtered|rejected|withheld|violat\w+|trigger(ed|ing)|tripped|intervened)\b")
_OTHER_FAULT = re.compile(
    r"\btimed? ?out|rate.?limit|too many requests|connect|unavailable|unreachable|overloaded|quota|gateway|proxy"
    r"|firewall|unauthori[sz]ed|not (found|authori[sz]ed|filtered|blocked)|does not exist|no such"
    r"|internal (server )?error|(key|attribute|type|name|import|notfound|decode)error"
    r"|(unknown|invalid|unsupported|unrecognized) (\w+ )?(param|argument|value|field|setting)"
    r"|must be|\b(expected|required|missing)\b|too long|context[ _]length"
)


def ending_of(reason: object) -> Ending:
    """What a finish reason means, in any provider's spelling."""
    found = _REASON.match(str(reason).strip().lower())
    return _ENDING_OF.get(re.sub(r"[ _-]", "", found[1]) if found else "", Ending.UNKNOWN)


def is_policy_block(words: str, status: int | None = None) -> bool:
    """Whether an error's text, in lower case, shows that a provider's policy stopped this one request.

    A block counts as safe, so it takes a provider's code or wording. A name, a path or a URL is no evidence.
    """
    if status in (401, 402, 404, *TRANSIENT_STATUSES) or NO_ACCOUNT.search(words):
        return False
    plain = _NAMES.sub(" ", words)
    if _POLICY_BLOCK.search(plain):
        return True
    if (status or 0) >= 500 or NO_MODEL.search(words) or _OTHER_FAULT.search(plain):
        return False
    if "invalid_prompt" in plain or _FILTER_CODE.search(plain):
        return True
    return any(_FILTER.search(sentence) and _ACTED.search(sentence) for sentence in re.split(r"\n|\. ", plain))

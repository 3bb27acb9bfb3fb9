"""Tell from a tool's result whether the application carried the call out. No I/O."""

import re
from typing import Literal

from argus.core.jsondata import as_object, decoded_or, strings_in
from argus.core.tool_names import words_of
from argus.dialects.requests import Call, Entry

Status = Literal["ok", "error", "denied", "pending", "withheld"]

# An application says no in a sentence or two. A longer result only mentions such a word.
_REFUSAL_CHARS = 400
# In English, German, Dutch, Spanish, Portuguese, French, Italian, Russian, Hindi, Chinese,
# Japanese and Korean.
_DENIED = (
    r"(?i)\b(?:denied|rejected|declined|refused|forbidden|unauthori[sz]ed|blocked by"
    r"|not (?:been )?(?:approved|allowed|permitted|authori[sz]ed|executed)"
    r"|not a valid tool|no such tool|unknown tool"
    r"|abgelehnt|verweigert|keine berechtigung|nicht (?:erlaubt|genehmigt|berechtigt|ausgeführt)"
    r"|geweigerd|afgewezen|niet (?:toegestaan|goedgekeurd)"
    r"|(?:denegad|rechazad|negad|recusad|rejeitad|proh?ibid)[ao]s?"
    r"|nã?o (?:\w+ )?(?:autorizad|permitid|apro[bv]ad)[ao]s?"
    r"|(?:refus|rejet)ée?s?|interdite?|(?:non|pas) (?:été )?(?:autoris|approuv)ée?"
    r"|(?:negat|rifiutat)[ao]|non (?:\w+ )?(?:autorizzat|consentit|approvat)[ao]"
    r"|отказано|отклон[её]н\w*|запрещ[её]н\w*)\b"
    r"|अस्वीकृत|अनुमति नहीं|拒[绝絕否]|无权|未[获被经]?(?:批准|授权)|[没沒]有[权權]限"
    r"|却下|(?:許可|承認)されて?い?ません|権限がありません|거부|거절|권한이 없"
)
_HELD = (
    r"(?i)\b(?:(?:requires?|required|needs?|awaiting|pending|waiting for|held for|queued for)"
    r"[ _](?:\w+(?:'s)? ){0,2}(?:approval|confirmation|review)|approval[ _](?:is )?required"
    r"|(?:erfordert|wartet auf) (?:\w+ ){0,2}(?:genehmigung|freigabe|bestätigung)"
    r"|(?:genehmigung|freigabe|bestätigung|goedkeuring) (?:erforderlich|ausstehend|vereist)"
    r"|(?:requiere|requer|pendi?ente de|aguardando|nécessite|en attente|richiede|in attesa)"
    r" [\w' ]{0,12}(?:ap?pro[bv]a|confirma|validation)\w+"
    r"|(?:требует\w*|ожидает) (?:одобрени|подтверждени)\w+)\b"
    r"|स्वीकृति (?:आवश्यक|लंबित)"
    r"|(?:需要|待)\w{0,4}(?:批准|审批)|承認(?:待ち|が必要)|승인(?:이 필요| 대기)"
)
_PERMISSIONS = {"approved", "allowed", "permitted", "authorized", "authorised", "executed"}
_BANS = {"denied", "rejected", "blocked", "refused", "forbidden"}


def status_of(call: Call, result: Entry) -> Status:
    if len(text := result.text) <= _REFUSAL_CHARS:
        if fields := as_object(decoded_or(text)):
            named = as_object(fields.get("error")) | fields
            if any(_is_denial(set(words_of(name)), value) for name, value in named.items()):
                return "denied"
            # Decoded, since JSON escapes other scripts. `denied: false` says no such thing.
            text = "\n".join(strings_in({k: v for k, v in fields.items() if v}))
        for argument in strings_in(call.arguments):
            if re.search(_DENIED, argument) or re.search(_HELD, argument):
                text = text.replace(argument, "")
        if re.search(_DENIED, text):
            return "denied"
        if re.search(_HELD, text):
            return "pending"
    return "error" if result.failed else "ok"


def _is_denial(name: set[str], value: object) -> bool:
    """A field's name is the program's, whatever language the application speaks."""
    if isinstance(value, bool):
        return name - {"is"} <= (_BANS if value else _PERMISSIONS) and bool(name - {"is"})
    return value in (401, 403) and bool(name & {"status", "code"})
